package test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var screenshotDir = flag.String("screenshots", "", "a directory for screenshots of the console")

const desktopWidth, desktopHeight, phoneWidth = 1200, 720, 390

// tab is headless Chromium inside the lab. It finds things by their text, as a person does.
type tab struct {
	ctx       context.Context
	downloads string
	// complaints are the errors of scripts, and what the content security policy has blocked.
	complaints sync.Map
}

func (s *site) openBrowser(t *testing.T) *tab {
	inLab := func(cmd *exec.Cmd) {
		wrapped := s.Command(s.ctx, cmd.Path, cmd.Args[1:]...)
		cmd.Path = wrapped.Path
		cmd.Args = wrapped.Args
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	}
	// Chromium cannot use its sandbox as root, which lab tests are. It sees only the lab's network.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.ExecPath("chromium"),
		chromedp.Flag("no-proxy-server", true), chromedp.ModifyCmdFunc(inLab), chromedp.WSURLReadTimeout(patience))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(s.ctx), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{ctx: ctx, downloads: t.TempDir()}
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		for complaint := range b.complaints.Range {
			t.Errorf("the browser complains: %s", complaint)
		}
	})
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(desktopWidth, desktopHeight)))
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			// A refused form and a daemon that is away are failed requests, which tests bring about.
			text := fmt.Sprint(message)
			if err == nil && !strings.HasPrefix(text, "debug:") && !strings.Contains(text, "Failed to load resource") {
				b.complaints.Store(text, true)
			}
		}
	}()
	saving := browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: b.downloads}
	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, saving)
	require.NoError(t, err)
	return b
}

func (b *tab) do(t require.TestingT, actions ...chromedp.Action[chromedp.Void]) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(t, chromedp.Do(ctx, actions...))
}

func (b *tab) evaluate(t require.TestingT, expression string) string {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(t, err, expression)
	return text
}

func (b *tab) open(t require.TestingT, url string) { b.do(t, chromedp.Navigate(url)) }

func (b *tab) text(t require.TestingT) string { return b.evaluate(t, "document.body.innerText") }

// see waits for the texts without loading the page again, so on a page that changes it proves the live updates.
func (b *tab) see(t *testing.T, texts ...string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		shown := b.text(c)
		for _, text := range texts {
			assert.Contains(c, shown, text)
		}
	})
}

// element is an expression for the last of the visible elements that has the text.
func element(selector, text string) string {
	const find = "[...document.querySelectorAll(%q)].findLast(e => e.checkVisibility() && e.innerText.trim() === %s)"
	return fmt.Sprintf(find, selector, strconv.Quote(text))
}

// click clicks something that leaves the page as it is.
func (b *tab) click(t *testing.T, text string) {
	t.Helper()
	b.evaluate(t, element("a, button, summary, label", text)+".click()")
}

// follow clicks each link or button, and waits for the page that it leads to.
func (b *tab) follow(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		b.leave(t, func() { b.click(t, text) })
	}
}

func (b *tab) leave(t *testing.T, act func()) {
	t.Helper()
	b.evaluate(t, "window.left = true")
	act()
	soon(t, func(c *assert.CollectT) {
		assert.Equal(c, "true", b.evaluate(c, `!window.left && document.readyState === "complete"`))
	})
}

// fill takes pairs of a label and its value. For a list of options, the value is the start of one's text.
func (b *tab) fill(t *testing.T, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		const set = "((c, text) => c.value = c.options ? [...c.options].find(o => o.text.startsWith(text)).value : text)"
		b.evaluate(t, fmt.Sprintf("%s(%s.control, %s)", set, element("label", pair[0]), strconv.Quote(pair[1])))
	}
}

// look checks that a page needs no scrolling sideways, at a desk and on a phone. With -screenshots it saves both.
func (b *tab) look(t *testing.T, name string) {
	t.Helper()
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "dark", phoneWidth}, {"desk", "light", desktopWidth}} {
		scheme := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: scheme})
		require.NoError(t, err)
		b.do(t, chromedp.EmulateViewport(screen.width, desktopHeight))
		fits := b.evaluate(t, "document.documentElement.scrollWidth <= innerWidth")
		assert.Equal(t, "true", fits, "%s fits on a %s", name, screen.name)
		if *screenshotDir != "" {
			image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(*screenshotDir, name+"-"+screen.name+".png"), image, 0o644))
		}
	}
}
