package main

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"
)

func TestProfileAndReportOfAStoppedJob(t *testing.T) {
	dir := t.TempDir()
	j := start(t, 2, "run", "-n", "2", "--report", "--param", "checkpoint_dir="+dir, "ranks", "burn")
	for _, args := range [][]string{
		{"profile", "--seconds", "0.5", "-o", dir + "/cpu.pprof", dir},
		{"reconfigure", "--param", "btl=tcp", dir},
		{"checkpoint", dir},
	} {
		if out, err := exec.Command("mca", args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
	}
	kill(t, j.Process.Pid, syscall.SIGTERM)
	j.ends(75, `(?s).*2 snapshots held.*`)
	if !strings.Contains(j.stderr.String(), "1 reconfiguration held") {
		t.Error(&j.stderr)
	}
	burning := map[string]bool{}
	for _, s := range must(profile.ParseData(must(os.ReadFile(dir + "/cpu.pprof")))).Sample {
		for _, l := range s.Location {
			if slices.ContainsFunc(l.Line, func(line profile.Line) bool { return line.Function.Name == "main.burn" }) {
				burning[s.Label["rank"][0]] = true
			}
		}
	}
	if len(burning) != 2 || !burning["0"] || !burning["1"] {
		t.Errorf("the program's samples are of ranks %v", burning)
	}
}

func TestLaterProfileEndsAnEarlierOne(t *testing.T) {
	dir := t.TempDir()
	start(t, 1, "run", "-n", "1", "--param", "checkpoint_dir="+dir, "ranks", "burn")
	profile := func(ctx context.Context, seconds string) string {
		out, _ := exec.CommandContext(ctx, "mca", "profile", "--seconds", seconds, "-o", dir+"/p", dir).CombinedOutput()
		return string(out)
	}
	ctx, killTools := context.WithCancel(t.Context())
	said := make(chan string, 2)
	for range 2 {
		go func() { said <- profile(ctx, "3600") }()
	}
	if out := <-said; !strings.Contains(out, "a later mca profile") {
		t.Error(out)
	}
	killTools()
	<-said
	if out := profile(t.Context(), "0.01"); !strings.Contains(out, "profiled 1 of 1") {
		t.Error(out)
	}
}

func TestMistakesWithReports(t *testing.T) {
	file := t.TempDir() + "/r.json"
	timeline := "--param=trace_timeline_file=" + file
	start(t, 0, "run", "--report-file", file, "--param=trace=timeline", timeline, "true").ends(2, ".*two files\n")
	start(t, 0, "run", timeline, "true").ends(0, ".*no effect without --param trace=timeline\n")
	start(t, 0, "run", "--report-file", file, "true").ends(0, "mca: there is no report.*\n")
}

func TestReportInABrowser(t *testing.T) {
	chromium := os.Getenv("MCA_TEST_CHROMIUM")
	if chromium == "" {
		t.Skip("make test-peers runs this")
	}
	dir := t.TempDir()
	start(t, 0, "run", "-n", "17", "--report-file", dir+"/report.html", "ranks", "lag", "5", "2").ends(0, "")
	browser := exec.Command(chromium, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--user-data-dir="+dir+"/browser", "--dump-dom", "file://"+dir+"/report.html")
	if os.Geteuid() == 0 {
		browser.Args = append(browser.Args, "--no-sandbox")
	}
	page := string(must(browser.Output()))
	// The page's script makes a column for each rank.
	if strings.Count(page, `<div class="" title="rank`) != 17 || !strings.Contains(page, "&lt;/script&gt;&lt;img") ||
		strings.Contains(page, "<img") {
		t.Error(page)
	}
}
