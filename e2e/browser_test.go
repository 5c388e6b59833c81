//go:build browser

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const (
	browserEnv     = "RESEAT_BROWSER"
	screenshotsEnv = "RESEAT_SCREENSHOTS"
	// browserPatience bounds each thing that the browser is asked to do.
	browserPatience = 12 * time.Second
)

// browser is one tab of headless Chromium.
type browser struct {
	t   *testing.T
	tab context.Context
}

func findBrowser(t *testing.T) string {
	t.Helper()
	names := []string{"chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"}
	if chosen := os.Getenv(browserEnv); chosen != "" {
		names = []string{chosen}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("This test needs a browser, and found none of %q. Install Chromium (on Debian: apt-get install chromium), or set %s.", names, browserEnv)
	return ""
}

// openBrowser fails the test at its end if a script threw, or tried what the content policy forbids.
func openBrowser(t *testing.T) *browser {
	t.Helper()
	process, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findBrowser(t)), chromedp.DisableGPU, chromedp.StartTimeout(browserPatience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	tab, closeTab := chromedp.NewContext(process)
	console, listened := chromedp.Console(tab), make(chan struct{})
	go func() {
		defer close(listened)
		for message, err := range console {
			if err != nil {
				return
			}
			// Requests do fail while reseat is stopped.
			if !strings.Contains(message.Text, "Failed to load resource") && (message.Type == chromedp.ConsoleException || message.Type == "error") {
				t.Errorf("the page's console says: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stop()
		<-listened
	})
	b := &browser{t, tab}
	b.look("light", 1280, 800)
	return b
}

func perform[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, browserPatience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func evaluate[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	return perform(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
}

func (b *browser) visit(address string) {
	b.t.Helper()
	perform(b, chromedp.Navigate(address))
}

// press sends each key's character with the key, as a keyboard does. chromedp's
// KeyEvent sends it afterwards, to whatever has the focus by then.
func (b *browser) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			perform(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
				_, err := chromedp.Call(ctx, input.DispatchKeyEvent, event)
				return err
			}))
		}
	}
}

// click clicks with the mouse, in the middle of the first element that matches.
func (b *browser) click(selector string) {
	b.t.Helper()
	at := evaluate[[]float64](b, `{
		const element = document.querySelector(%q);
		element.scrollIntoView({block: 'nearest'});
		const box = element.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2];
	}`, selector)
	perform(b, chromedp.MouseClickXY(at[0], at[1]))
}

// look sets the colour scheme and the size of the window.
func (b *browser) look(scheme string, width, height int64) {
	b.t.Helper()
	perform(b, chromedp.Steps(chromedp.EmulateViewport(width, height), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		return err
	})))
}

// await waits until the elements that match show all the texts between them.
func (b *browser) await(selector string, texts ...string) {
	b.t.Helper()
	var shown string
	if !soon(func() bool {
		shown = evaluate[string](b, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join('\n')`, selector)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) })
	}) {
		b.t.Fatalf("%s does not show all of %q. It shows:\n%s", selector, texts, shown)
	}
}

func soon(holds func() bool) bool {
	for deadline := time.Now().Add(browserPatience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

// expect waits until a condition in JavaScript holds.
func (b *browser) expect(what, condition string) {
	b.t.Helper()
	if !soon(func() bool { return evaluate[bool](b, "Boolean(%s)", condition) }) {
		b.t.Fatalf("expected that %s: %s", what, condition)
	}
}

// capture checks that the page fits the window's width, and saves a screenshot if asked to.
func (b *browser) capture(name string) {
	b.t.Helper()
	b.expect(name+" needs no sideways scrolling",
		`[document.documentElement, document.querySelector('#drawer')].every(e => e.scrollWidth <= e.clientWidth)`)
	if folder := os.Getenv(screenshotsEnv); folder != "" {
		if err := os.WriteFile(filepath.Join(folder, name+".png"), perform(b, chromedp.CaptureScreenshot()), 0o600); err != nil {
			b.t.Fatal(err)
		}
	}
}
