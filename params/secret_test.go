package params_test

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/mca/mca/params"
)

var secretSpecs = []params.Spec{
	params.String(params.Spec{Name: "db_word", Aliases: []string{"db_pw"}, Secret: true}).Spec,
	params.Int(params.Spec{Name: "db_pin", Default: "0", Secret: true}).Spec,
	params.String(params.Spec{Name: "db_host"}).Spec,
}

func TestSecretsAreInNoMessage(t *testing.T) {
	given := func(name, value string, kind params.Kind) params.Setting {
		return params.Setting{Name: name, Value: value, Source: params.Source{Kind: kind, Where: "there", Line: 1}}
	}
	for name, settings := range map[string][]params.Setting{
		"bad value":  {given("db_pin", "hunter", params.FromFlag)},
		"twice":      {given("db_word", "hunter1", params.FromEnv), given("DB-PW", "hunter2", params.FromEnv)},
		"overridden": {given("db_word", "hunter1", params.FromFlag), given("db_word", "hunter2", params.FromOverride)},
		"misspelt":   {given("db_wrod", "hunter", params.FromFlag)},
		"not here":   {given("store_other_password", "hunter", params.FromUserFile)},
	} {
		set, err := params.Resolve(secretSpecs, settings)
		said := fmt.Sprint(err)
		if err == nil {
			said = fmt.Sprint(set.Warnings(), set.Unknown())
		}
		if strings.Contains(said, "hunter") || !strings.Contains(said, "****") {
			t.Errorf("%s: %s", name, said)
		}
	}
	if _, err := params.ParseFlag("db_password:hunter"); err == nil || strings.Contains(err.Error(), "hunter") {
		t.Error(err)
	}
}

func TestMasking(t *testing.T) {
	const secret = `a"b<c`
	set, err := params.Resolve(secretSpecs, []params.Setting{{Name: "db_pw", Value: secret}})
	if err != nil {
		t.Fatal(err)
	}
	err = set.MaskError(fmt.Errorf("%s %[1]q 0: %w", secret, fs.ErrPermission))
	if err.Error() != `******** "********" 0: permission denied` || !errors.Is(err, fs.ErrPermission) {
		t.Error(err)
	}
	set, err = params.Resolve(secretSpecs, []params.Setting{{Name: "db_pw", Value: "first\nsecond\n"}})
	if got := set.Mask("| first\n| second\n"); err != nil || got != "| ********\n| ********\n" {
		t.Error(got, err)
	}
}

func TestWithoutSecrets(t *testing.T) {
	set, err := params.Resolve(secretSpecs, []params.Setting{{Name: "db_pw", Value: "hunter"}})
	if err != nil {
		t.Fatal(err)
	}
	const same = ""
	for given, want := range map[string]string{ // Commas separate the words.
		"env,MCA_PARAM_db_pw=x,MCA_PARAM_other_password=x,app":    "env,app",
		"app,--param,db_word=x,--param=db_pin=1,--mca,db_pw,x,-v": "app,-v",
		"app,--param,db_host=h,db_word=y":                         same,
		"app,--param,max_tokens=5,--param,primary_key,id":         same,
		"sh,-c,MCA_PARAM_db_pw=$(cat file) app":                   same,
		"bash,-lc,MCA_PARAM_db_pw=$(cat file) app":                same,
		"ssh,far,cd x && MCA_PARAM_db_pw=hunter app":              "ssh,far,cd x && MCA_PARAM_db_pw=******** app",
	} {
		if got := strings.Join(set.WithoutSecrets(strings.Split(given, ",")), ","); got != cmp.Or(want, given) {
			t.Errorf("%s became %s", given, got)
		}
	}
}

func TestMalformedLineShowsNoValue(t *testing.T) {
	path := t.TempDir() + "/params.conf"
	for _, line := range []string{"db_pin hunter", "db_pin\thunter", "db_pin: hunter", "export db_pin=hunter"} {
		if err := os.WriteFile(path, []byte(line), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := params.ReadFile(path); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: %v", line, err)
		}
	}
}
