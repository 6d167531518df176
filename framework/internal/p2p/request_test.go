package p2p

import "testing"

func TestDoneRequestsLeaveThePendingList(t *testing.T) {
	var e Engine
	for i := range 1000 {
		if r := e.newRequest(t.Context(), receiving, nil, Envelope{}, nil); i > 0 {
			e.complete(r, nil)
		}
	}
	if len(e.pending()) != 1 || len(e.listed) != 1 {
		t.Errorf("%d requests are listed", len(e.listed))
	}
}
