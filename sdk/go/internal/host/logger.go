package host

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
)

// NewLogger gives a logger that writes each record as one line: the message, then key=value pairs.
// The host adds the time, and decides which levels to keep.
func NewLogger(write func(Level, string)) *slog.Logger { return slog.New(handler{write: write}) }

type handler struct {
	write func(Level, string)
	group string
	pairs []byte
}

func (handler) Enabled(context.Context, slog.Level) bool { return true }

func (h handler) Handle(_ context.Context, record slog.Record) error {
	line := append([]byte(record.Message), h.pairs...)
	for attribute := range record.Attrs {
		line = appendPair(line, h.group, attribute)
	}
	level := Debug
	switch {
	case record.Level >= slog.LevelError:
		level = Error
	case record.Level >= slog.LevelWarn:
		level = Warn
	case record.Level >= slog.LevelInfo:
		level = Info
	}
	h.write(level, string(line))
	return nil
}

func (h handler) WithAttrs(attributes []slog.Attr) slog.Handler {
	h.pairs = slices.Clone(h.pairs)
	for _, attribute := range attributes {
		h.pairs = appendPair(h.pairs, h.group, attribute)
	}
	return h
}

func (h handler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func appendPair(line []byte, group string, attribute slog.Attr) []byte {
	value := attribute.Value.Resolve()
	if value.Kind() == slog.KindGroup {
		if attribute.Key != "" {
			group += attribute.Key + "."
		}
		for _, member := range value.Group() {
			line = appendPair(line, group, member)
		}
		return line
	}
	text := value.String()
	if text == "" || strings.ContainsAny(text, " =\"\n") {
		text = strconv.Quote(text)
	}
	return append(line, " "+group+attribute.Key+"="+text...)
}
