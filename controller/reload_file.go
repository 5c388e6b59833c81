package controller

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/policy"
)

const (
	// fileSettleTime is how long a file must stay unchanged before it is used. A half-written policy can be valid,
	// and lack its exclusions.
	fileSettleTime = 500 * time.Millisecond
	// fileRetryTime paces the reading of a file that can't be watched.
	fileRetryTime = 2 * time.Second
)

// PolicyFile is the PolicySource of a path.
type PolicyFile string

// Read implements PolicySource.
func (f PolicyFile) Read(context.Context) PolicyText {
	data, err := policy.ReadFile(string(f))
	return PolicyText{name: string(f), data: map[string]string{"": string(data)}, err: err}
}

// Watch implements PolicySource. It sees writes in place, an editor's rename,
// and the swap of a symbolic link by which the kubelet updates a ConfigMap volume.
func (f PolicyFile) Watch(ctx context.Context, report func(PolicyText)) {
	if info, err := os.Stat(string(f)); err == nil && !info.Mode().IsRegular() {
		return // a pipe can be read only once
	}
	var events <-chan fsnotify.Event
	var failures <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		klog.FromContext(ctx).Info("The policy file can't be watched, so it will be read every few seconds", "err", err)
	} else {
		defer watcher.Close()
		events, failures = watcher.Events, watcher.Errors
	}

	for ctx.Err() == nil {
		text, settled := f.Read(ctx), time.After(fileSettleTime)
		for waiting := true; waiting; {
			select {
			case <-events: // the file is read again below, so these need no handling
			case <-settled:
				waiting = false
			case <-ctx.Done():
				return
			}
		}
		var retry <-chan time.Time
		if watcher == nil || f.aim(watcher) != nil {
			retry = time.After(fileRetryTime)
		}
		if !f.Read(ctx).equal(text) {
			continue
		}
		report(text)
		select {
		case <-events:
		case <-failures: // events were lost, which is a reason to look
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// aim watches the path's folder, the folder that its links lead to now, and the
// file itself, which may be a mount of its own.
func (f PolicyFile) aim(watcher *fsnotify.Watcher) error {
	target, err := filepath.EvalSymlinks(string(f))
	if err != nil {
		return errors.Join(err, watcher.Add(filepath.Dir(string(f))))
	}
	return errors.Join(watcher.Add(filepath.Dir(string(f))), watcher.Add(filepath.Dir(target)), watcher.Add(target))
}
