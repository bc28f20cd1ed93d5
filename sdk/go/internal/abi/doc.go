// Package abi binds package host to the canonical ABI of the world in wit/controller.wit.
// It is empty except under GOOS=wasip1, and is the SDK's only user of package unsafe.
package abi
