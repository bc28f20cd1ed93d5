package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// A saved start-up would give every call the same random numbers and the same time, so one that takes either
// is not saved. In the names here, Go's linker has put an underscore for each character but letters, digits and dots.

const (
	readsClock   = "reads the clock"
	drawsNumbers = "draws random numbers"
	seeds        = "seeds a random number generator"
)

var watched = map[string]string{
	"time.Now":                             readsClock,
	"crypto_internal_sysrand.Read":         drawsNumbers,
	"math_rand.__runtimeSource_.Int63":     drawsNumbers,
	"math_rand.__runtimeSource_.Uint64":    drawsNumbers,
	"math_rand.__runtimeSource_.read":      drawsNumbers,
	"math_rand_v2.__runtimeSource_.Uint64": drawsNumbers,
	"math_rand.__rngSource_.Seed":          seeds,
}

// Packages that only pass such a call on.
var messengers = []string{"context.", "crypto", "internal_", "io.", "math_", "runtime.", "sync.", "time."}

// Packages whose start-up reads the clock only for log lines, timers and metrics.
var harmlessClocks = []string{
	"github.com_go_logr_", "github.com_prometheus_", "go.opentelemetry.io_", "go.uber.org_zap", "google.golang.org_",
	"k8s.io_", "log.", "log_slog.", "sigs.k8s.io_controller_runtime", "tholepin.dev_sdk",
}

// The SDK for controller-runtime seeds this package's generator again in each call.
const (
	reseeded = "k8s.io_apimachinery_pkg_util_rand."
	reseeder = "tholepin.dev_sdk_controllerruntime."
)

// freshness watches a start-up for what must be new in each call.
type freshness struct {
	hasReseeder bool
	// findings has each caller, and what it did.
	findings [][2]string
}

func startsWithAny(name string, starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(name, start) })
}

func (f *freshness) NewFunctionListener(function api.FunctionDefinition) experimental.FunctionListener {
	f.hasReseeder = f.hasReseeder || strings.HasPrefix(function.Name(), reseeder)
	deed, isWatched := watched[function.Name()]
	if !isWatched {
		return nil
	}
	return experimental.FunctionListenerFunc(func(_ context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, stack experimental.StackIterator) {
		for stack.Next() {
			caller := stack.Function().Definition().Name()
			// After its stack has grown, Go resumes a function from here. The call itself was seen before.
			if strings.HasPrefix(caller, "wasm_pc_f_loop") {
				return
			}
			if !startsWithAny(caller, messengers) {
				f.findings = append(f.findings, [2]string{caller, deed})
				return
			}
		}
	})
}

func (f *freshness) verdict() error {
	for _, finding := range f.findings {
		caller, deed := finding[0], finding[1]
		if (deed == readsClock && startsWithAny(caller, harmlessClocks)) || (f.hasReseeder && strings.HasPrefix(caller, reseeded)) {
			continue
		}
		return fmt.Errorf("%s %s at start-up: do that in the function that needs it", caller, deed)
	}
	return nil
}
