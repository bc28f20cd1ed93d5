// Package routing gives a module the export route, and so the world controller-with-direct-mode.
// It is empty except under GOOS=wasip1.
package routing
