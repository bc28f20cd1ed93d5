package tholepin

// Gives every plugin the exports that the host calls.
import _ "tholepin.dev/sdk/internal/abi"
