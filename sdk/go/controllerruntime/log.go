package controllerruntime

import (
	"context"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// logger writes to the host's log. V(1) to V(4) are its debug level. Beyond that, client-go would format
// every request.
var logger = logr.FromSlogHandler(levelled{slog.Default().Handler()})

var lowestLevel = slog.LevelDebug

func init() {
	ctrllog.SetLogger(logger)
	klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))
}

// quietly keeps all but errors out of the log until its result is called. Every call may repeat the set-up.
func quietly() (end func()) {
	before := lowestLevel
	lowestLevel = slog.LevelError
	return func() { lowestLevel = before }
}

type levelled struct{ slog.Handler }

func (levelled) Enabled(_ context.Context, level slog.Level) bool { return level >= lowestLevel }

func (l levelled) WithAttrs(attributes []slog.Attr) slog.Handler {
	return levelled{l.Handler.WithAttrs(attributes)}
}

func (l levelled) WithGroup(name string) slog.Handler { return levelled{l.Handler.WithGroup(name)} }
