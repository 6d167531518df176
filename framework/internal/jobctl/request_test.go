package jobctl

import (
	"strings"
	"testing"

	"github.com/mca/mca/params"
)

func TestASecretIsNotLeftInARequestFile(t *testing.T) {
	c := &Client{Contact: ContactInfo{SecretNames: []string{"db_pin"}}, dir: t.TempDir()}
	for _, s := range []params.Setting{{Name: "DB-PIN"}, {Name: "other", Secret: true}} {
		_, err := c.exchangeByFile(t.Context(), Request{Settings: []params.Setting{s}}, func(said string) { t.Fatal(said) })
		if err == nil || !strings.Contains(err.Error(), s.Name+" is secret") {
			t.Errorf("%s: %v", s.Name, err)
		}
	}
}
