package routing

import (
	"tholepin.dev/sdk/internal/abi"
	"tholepin.dev/sdk/internal/host"
)

func init() { host.DirectOf = abi.DirectOf }

//go:wasmexport tholepin:controller/routing@1.1.0#route
func route(changesAt, changesLength, seen uint32) *[6]uint32 {
	return abi.Route(changesAt, changesLength, seen)
}
