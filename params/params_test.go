package params_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/mca/mca/params"
)

var (
	size   = params.Size(params.Spec{Name: "x_size", Default: "1k", Min: "1", Max: "1G"})
	count  = params.Int(params.Spec{Name: "x_int", Default: "1", Min: "0", Max: "100000", Deprecated: []string{"x_old"}})
	flag   = params.Bool(params.Spec{Name: "x_bool", Default: "no"})
	span   = params.Duration(params.Spec{Name: "x_duration", Default: "1s"})
	mode   = params.Enum(params.Spec{Name: "x_enum", Default: "auto", Choices: []string{"auto", "ring"}})
	path   = params.Path(params.Spec{Name: "x_path"})
	list   = params.List(params.Spec{Name: "x_list", Aliases: []string{"x_other"}})
	text   = params.String(params.Spec{Name: "k"})
	choice = params.Selection(params.Spec{Name: "btl", Synonyms: map[string]string{"sm": "shm", "vader": "shm"}})
	specs  = []params.Spec{
		size.Spec, count.Spec, flag.Spec, span.Spec, mode.Spec, path.Spec, list.Spec, text.Spec, choice.Spec,
	}
)

func given(kind params.Kind, name, value string) params.Setting {
	return params.Setting{Name: name, Value: value, Source: params.Source{Kind: kind}, Dir: "/start"}
}

func resolve(t *testing.T, settings ...params.Setting) *params.Set {
	t.Helper()
	set, err := params.Resolve(specs, settings)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q lacks %q", got, part)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if _, ok := errors.AsType[*params.Error](err); !ok {
		t.Fatalf("got %v, want a *params.Error about %q", err, parts)
	}
	wantText(t, err.Error(), parts...)
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestValues(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	for _, c := range []struct {
		name, want string
		inputs     []string
	}{
		{"x_size", "65536", []string{"65536", "64k", "64K", "64KB", "64KiB", "64 k", "0x10000", " 64Ki "}},
		{"x_size", "1572864", []string{"1.5M", "01.5m"}},
		{"x_size", "10", []string{"010", "10B", "010b"}},
		{"x_size", "10240", []string{"010k"}},
		{"x_int", "10", []string{"010", "0xa", "+10"}},
		{"x_bool", "true", []string{"1", "true", "yes", "on", "enabled", "TRUE", "Yes"}},
		{"x_bool", "false", []string{"0", "false", "no", "off", "disabled", "OFF"}},
		{"x_duration", "1m30s", []string{"90s", "1m30s", "90", "1m 30s", "90 S"}},
		{"x_enum", "ring", []string{"ring", "RING", "Ring"}},
		{"x_path", "/home/u/x", []string{"~/x"}},
		{"x_path", "/start/a/b", []string{"a/b", "./a/b/", "/start/a/b"}},
		{"x_list", "a,B", []string{" a, B,"}},
		{"btl", "shm,tcp", []string{"shm, tcp", "SHM,TCP", "shm,,tcp,", "vader,tcp", "sm,shm,tcp"}},
		{"btl", "self,shm,tcp", []string{"self,sm,tcp"}},
		{"btl", "^shm,tcp", []string{"^sm,tcp", " ^ shm, tcp"}},
	} {
		for _, input := range c.inputs {
			if e, _ := resolve(t, given(params.FromFlag, c.name, input)).Lookup(c.name); e.Value != c.want {
				t.Errorf("%s=%q is %q, want %q", c.name, input, e.Value, c.want)
			}
		}
	}
}

func TestBadValues(t *testing.T) {
	numbers := []string{"12abc", "abc", "1,5M", "", "-1", "2000000000", "99999999999999999999", "0x-1", "1.5", "1_0"}
	for _, c := range []struct {
		name, accepted string
		inputs         []string
	}{
		{"x_size", "64k or 1.5M, at least 1, at most 1G", append(numbers, "0", "2G", "17179869185G")},
		{"x_int", "whole number, at least 0, at most 100000", numbers},
		{"x_bool", "true or false", []string{"", "2", "maybe"}},
		{"x_duration", "1m30s", []string{"", "-1s", "soon", "1 2", "99999999999h"}},
		{"x_enum", "auto, ring", []string{"", "rign"}},
		{"btl", "^ goes in front of the whole list", []string{"shm,^tcp", "^shm,^tcp"}},
		{"btl", "after ^", []string{"^"}},
	} {
		for _, input := range c.inputs {
			_, err := params.Resolve(specs, []params.Setting{given(params.FromFlag, c.name, input)})
			wantError(t, err, "--param "+c.name+"="+input, c.accepted)
		}
	}
}

func TestTypedValues(t *testing.T) {
	set := resolve(t, given(params.FromFlag, "x_duration", "90"), given(params.FromFlag, "btl", "^a,b"),
		given(params.FromFlag, "x_bool", "on"), given(params.FromFlag, "x_other", "p,q"))
	if f := choice.Get(set); !f.Exclude || !slices.Equal(f.Names, []string{"a", "b"}) {
		t.Errorf("selection is %+v", f)
	}
	if span.Get(set) != 90*time.Second || !flag.Get(set) || !slices.Equal(list.Get(set), []string{"p", "q"}) {
		t.Errorf("got %v %v %v", span.Get(set), flag.Get(set), list.Get(set))
	}
	if size.Get(set) != 1024 || size.Get(nil) != 1024 {
		t.Error("an unset parameter is not its default")
	}
}

func TestNames(t *testing.T) {
	for _, name := range []string{"X_INT", "x.int", "x-int"} {
		if got := count.Get(resolve(t, given(params.FromFlag, name, "7"))); got != 7 {
			t.Errorf("%s gives %d", name, got)
		}
	}
	set := resolve(t, given(params.FromFlag, "x_old", "7"), given(params.FromFlag, "bttl", "tcp"))
	if count.Get(set) != 7 {
		t.Error("a deprecated name is ignored")
	}
	wantText(t, strings.Join(set.Warnings(), "\n"), "x_old", "deprecated", "x_int")
	wantError(t, params.Unknown(set.Unknown()[0], set.Names()), "--param bttl=tcp", `did you mean "btl"`)
}

func TestNameGivenTwice(t *testing.T) {
	_, err := params.Resolve(specs,
		[]params.Setting{given(params.FromFlag, "btl", "tcp"), given(params.FromFlag, "BTL", "shm")})
	wantError(t, err, "btl=tcp", "BTL=shm")
	if w := resolve(t, given(params.FromFlag, "btl", "sm"), given(params.FromFlag, "btl", "shm")).Warnings(); w != nil {
		t.Errorf("one value twice warns: %q", w)
	}
}

func TestPrecedence(t *testing.T) {
	dir := t.TempDir()
	site := write(t, dir+"/etc/params.conf", "k = site")
	user := write(t, dir+"/.config/mca/params.conf", "\nk = user")
	override := write(t, dir+"/etc/override.conf", "k = override")
	settings, err := params.Ambient([]string{"MCA_PARAM_K=env", "HOME=" + dir, "MCA_SYSCONFDIR=" + dir + "/etc"})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"first", "second"} {
		file, err := params.ReadFile(write(t, dir+"/"+name, "k = "+name))
		if err != nil {
			t.Fatal(err)
		}
		settings = append(settings, file...)
	}
	settings = append(settings,
		given(params.FromReconfigure, "k", "earlier"), given(params.FromReconfigure, "k", "latest"),
		given(params.FromFlag, "k", "flag"), given(params.FromProgram, "k", "program"),
		given(params.FromSnapshot, "k", "snapshot"))

	wantText(t, strings.Join(resolve(t, settings...).Warnings(), "\n"), "--param k=latest is ignored", override)
	for _, want := range [][2]string{
		{"override", override + ":1"}, {"latest", "mca reconfigure"}, {"earlier", "mca reconfigure"},
		{"flag", "command line (--param)"}, {"env", "environment MCA_PARAM_K"},
		{"second", dir + "/second:1"}, {"first", dir + "/first:1"}, {"snapshot", "snapshot"},
		{"program", "program (mpi.Param)"}, {"user", user + ":2"}, {"site", site + ":1"}, {"", "default"},
	} {
		e, _ := resolve(t, settings...).Lookup("k")
		if got := [2]string{e.Value, e.Setting.Source.String()}; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		settings = slices.DeleteFunc(settings, func(s params.Setting) bool { return s == e.Setting })
	}
}

func utf16LE(s string) string {
	var b []byte
	for _, u := range utf16.Encode([]rune("\ufeff" + s)) {
		b = append(b, byte(u), byte(u>>8))
	}
	return string(b)
}

func TestFileSpellings(t *testing.T) {
	for _, content := range []string{
		"k = v\n", "k=v\n", `k = "v"`, "k = 'v'", "k = v  # note", `k = "v" # a "note"`,
		"--mca k v", "--param k=v", "--param k v",
		"# note\r\nk = v\r\n", "\ufeffk = v", utf16LE("k = v\r\n"), "\tk\t=\tv\t# note",
		"\n\n  \nk = v\n\n", "k\u00a0=\u00a0v",
	} {
		settings, err := params.ReadFile(write(t, t.TempDir()+"/p.conf", content))
		if err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		if got := text.Get(resolve(t, settings...)); got != "v" {
			t.Errorf("%q gives %q", content, got)
		}
	}
}

func TestFileRepeatsName(t *testing.T) {
	file := write(t, t.TempDir()+"/p.conf", "k = a\n\nK = b\n")
	settings, err := params.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	set := resolve(t, settings...)
	if text.Get(set) != "b" {
		t.Error("the last line does not win")
	}
	wantText(t, strings.Join(set.Warnings(), "\n"), file+":1", file+":3")
}

func TestBadFiles(t *testing.T) {
	dir := t.TempDir()
	for _, line := range []string{"[btl]", "k", "k =", "k = # note", "--mca k", `k = "v`, "k: v", "= v"} {
		_, err := params.ReadFile(write(t, dir+"/p.conf", "# fine\n"+line))
		wantError(t, err, dir+"/p.conf:2")
	}
	for file, cause := range map[string]string{
		dir + "/missing": "no such file",
		dir:              "is a directory",
		write(t, dir+"/big", strings.Repeat("#\n", 1<<19+1)): "over 1 MiB",
		write(t, dir+"/binary", "k\x00=\x00v\x00"):           "UTF-8",
	} {
		_, err := params.ReadFile(file)
		wantError(t, err, file, cause)
	}
}
