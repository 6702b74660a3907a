package status

import "testing"

func TestRefunds(t *testing.T) {
	set, errs := Refunds([]string{" 4XX", "200", "1xx", "600", "40x", "", "xx"}, false)
	for code, want := range map[int]bool{-1: false, 200: true, 201: false, 399: false, 400: true, 499: true, 500: false, 999: false} {
		if set.Has(code) != want {
			t.Errorf("Has(%d) = %v", code, !want)
		}
	}
	if len(errs) != 5 || errs[0] != nil || errs[1] != nil {
		t.Errorf("mistakes: %v, want all but the first two", errs)
	}
}

func TestTextRefundsRejectionsUnlessToldOtherwise(t *testing.T) {
	if set, _ := Refunds(nil, true); !set.Has(422) || !set.Has(503) || set.Has(200) {
		t.Error("the default for text is not 4xx and 5xx")
	}
	if set, _ := Refunds([]string{}, true); set != (Set{}) {
		t.Error("an empty list refunds something")
	}
}
