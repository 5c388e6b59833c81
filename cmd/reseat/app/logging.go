package app

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"strconv"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"reseat.dev/reseat/cmd/reseat/terminal"
)

// logging is the flags that shape the log.
type logging struct {
	verbosity int
	format    string
}

func (l *logging) addFlags(flags *pflag.FlagSet) {
	flags.IntVarP(&l.verbosity, "v", "v", 0, "log verbosity: 0 tells of moves and holds, and higher levels add detail")
	flags.StringVar(&l.format, "logging-format", "text", "log format: text or json")
}

// start sends every log, client-go's too, to out, and returns ctx with the logger.
func (l *logging) start(ctx context.Context, out io.Writer) (context.Context, error) {
	logger, err := l.logger(out)
	if err != nil {
		return ctx, err
	}
	// Code that calls klog.V asks klog's own threshold.
	global := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(global)
	if err := global.Set("v", strconv.Itoa(l.verbosity)); err != nil {
		return ctx, fmt.Errorf("--v: %w", err)
	}
	klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))
	return klog.NewContext(ctx, logger), nil
}

func (l *logging) logger(out io.Writer) (klog.Logger, error) {
	if l.verbosity < 0 {
		return klog.Logger{}, fmt.Errorf("--v is %d, and can't be negative", l.verbosity)
	}
	switch l.format {
	case "text":
		return textlogger.NewLogger(textlogger.NewConfig(textlogger.Verbosity(l.verbosity), textlogger.Output(cleanWriter{out}))), nil
	case "json":
		return logr.FromSlogHandler(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: slog.Level(-l.verbosity), ReplaceAttr: readableJSON})), nil
	}
	return klog.Logger{}, fmt.Errorf("--logging-format is %q, and must be text or json", l.format)
}

// cleanWriter is needed because klog quotes a value only if it has no line break.
type cleanWriter struct{ io.Writer }

func (w cleanWriter) Write(entry []byte) (int, error) {
	_, err := io.WriteString(w.Writer, terminal.CleanLines(string(entry)))
	return len(entry), err
}

// readableJSON writes durations and the like as the text log does, and gives every
// verbose line the one level that log collectors know.
func readableJSON(_ []string, attr slog.Attr) slog.Attr {
	switch value := attr.Value.Any().(type) {
	case slog.Level:
		if value < slog.LevelInfo {
			value = slog.LevelDebug
		}
		return slog.String(attr.Key, value.String())
	case fmt.Stringer:
		if attr.Value.Kind() != slog.KindTime {
			return slog.String(attr.Key, fmt.Sprint(value))
		}
	}
	return attr
}
