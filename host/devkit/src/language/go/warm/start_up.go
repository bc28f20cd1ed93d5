package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

const (
	initialize = "_initialize"
	// The SDK's exports: see its file internal/abi/warm_wasip1.go.
	freeze = "tholepin_freeze"
	thaw   = "tholepin_thaw"
	sample = "tholepin_sample"
)

// startUp runs the module's start-up with a fixed clock and seed, so that equal sources give equal modules.
func startUp(cold module) (*state, error) {
	if !slices.ContainsFunc(cold.exports(), func(it export) bool { return it.name == freeze }) {
		return nil, errors.New("its SDK is too old to save the start-up")
	}
	watcher := &freshness{}
	ctx := experimental.WithFunctionListenerFactory(context.Background(), watcher)
	// Compiling a large module would take far longer than interpreting its start-up.
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	wasi_snapshot_preview1.MustInstantiate(context.Background(), runtime)
	compiled, err := runtime.CompileModule(ctx, withoutAdapter(cold.exposed().bytes()))
	if err != nil {
		return nil, err
	}
	if err := standIn(runtime, compiled); err != nil {
		return nil, err
	}

	random, clock := rand.NewChaCha8([32]byte{}), int64(1)
	config := wazero.NewModuleConfig().WithArgs("plugin").WithRandSource(random).WithStartFunctions(initialize, freeze).
		WithWalltime(func() (int64, int32) { return 0, 0 }, 1).
		WithNanotime(func() int64 { return clock }, 1).
		WithNanosleep(func(duration int64) { clock += duration })
	instance, err := runtime.InstantiateModule(ctx, compiled, config)
	if err != nil || instance.IsClosed() {
		return nil, errors.New("its start-up fails, as loading it will show")
	}
	if err := watcher.verdict(); err != nil {
		return nil, err
	}

	memory, _ := instance.Memory().Read(0, instance.Memory().Size())
	saved := &state{memory: bytes.Clone(memory)}
	for index := range cold.countGlobals() {
		saved.globals = append(saved.globals, instance.ExportedGlobal(globalName(index)).Get())
	}
	if first, second := drawAfterThaw(ctx, instance, saved), drawAfterThaw(ctx, instance, saved); first == second {
		return nil, errors.New("this version of Go does not let the SDK seed its runtime again")
	}
	return saved, nil
}

// drawAfterThaw gives the first random number of a call that starts from saved, or 0 if that call fails.
func drawAfterThaw(ctx context.Context, instance api.Module, saved *state) uint64 {
	instance.Memory().Write(0, saved.memory)
	for index, value := range saved.globals {
		instance.ExportedGlobal(globalName(index)).(api.MutableGlobal).Set(value)
	}
	if _, err := instance.ExportedFunction(thaw).Call(ctx); err != nil {
		return 0
	}
	drawn, err := instance.ExportedFunction(sample).Call(ctx)
	if err != nil {
		return 0
	}
	return drawn[0]
}

// withoutAdapter moves the one import that only the host's WASI adapter has to a module of the same length.
func withoutAdapter(text []byte) []byte {
	const function = "\x22adapter_monotonic_clock_set_paused"
	return bytes.Replace(text, []byte("wasi_snapshot_preview1"+function), []byte("the_adapter_of_preview"+function), 1)
}

// standIn supplies the imports that are not WASI's. A start-up can log, which is dropped.
func standIn(runtime wazero.Runtime, compiled wazero.CompiledModule) error {
	builders := map[string]wazero.HostModuleBuilder{}
	for _, function := range compiled.ImportedFunctions() {
		from, name, _ := function.Import()
		if from == wasi_snapshot_preview1.ModuleName {
			continue
		}
		if builders[from] == nil {
			builders[from] = runtime.NewHostModuleBuilder(from)
		}
		body := api.GoFunc(func(context.Context, []uint64) {
			if name != "log" && strings.HasPrefix(from, "tholepin:") {
				panic(fmt.Errorf("%s is called outside a call", name))
			}
		})
		builders[from].NewFunctionBuilder().WithGoFunction(body, function.ParamTypes(), function.ResultTypes()).Export(name)
	}
	for _, builder := range builders {
		if _, err := builder.Instantiate(context.Background()); err != nil {
			return err
		}
	}
	return nil
}
