package testenv

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browserLife ends a test whose page never shows what it waits for.
const browserLife = 5 * time.Minute

// Browser starts a headless Chromium with an empty profile, and returns its tab.
// chromedp.NewContext on the result opens another tab.
func Browser(t testing.TB) context.Context {
	t.Helper()
	// chromedp itself turns the sandbox off for root, and only for root.
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(Need(t, "chromium")),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("accept-lang", "en-US,en"),
		// Pages such as WordPress's name outside hosts; tests stay on loopback.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.*"),
		chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(patience),
	})
	ctx, cancel := context.WithTimeout(context.Background(), browserLife)
	t.Cleanup(cancel)
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopProcess)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithErrorf(t.Logf))
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	return ctx
}

// Screenshot saves the whole page as name.png, if SLOWMODE_SCREENSHOTS names a folder.
func Screenshot(t testing.TB, tab context.Context, name string) { //nolint:revive // every helper here takes t first
	t.Helper()
	folder := os.Getenv("SLOWMODE_SCREENSHOTS")
	if folder == "" {
		return
	}
	const losslessPNG = 100
	image, err := chromedp.Run(tab, chromedp.FullScreenshot(losslessPNG))
	if err != nil {
		t.Fatalf("screenshot %s: %v", name, err)
	}
	WriteFile(t, filepath.Join(folder, name+".png"), string(image))
}
