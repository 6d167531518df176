package tracer

import (
	"errors"
	"testing"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
)

func TestAFailureIsReportedWithoutSecrets(t *testing.T) {
	pin := params.String(params.Spec{Name: "pin", Secret: true})
	set, err := params.Resolve([]params.Spec{pin.Spec}, []params.Setting{{Name: pin.Name, Value: "hunter"}})
	if err != nil {
		t.Fatal(err)
	}
	f := &Feed{settings: framework.Settings{Params: set}, stop: make(chan string, 1)}
	f.End(errors.New("hunter is wrong"))
	if why := <-f.stop; why != "******** is wrong" {
		t.Error(why)
	}
}
