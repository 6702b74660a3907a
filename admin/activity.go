package admin

import (
	"net/http"
	"time"

	"github.com/slowmode/slowmode"
)

// outcomes has one figure, or one series, for each outcome.
type outcomes[T any] struct {
	Admitted    T `json:"admitted"`
	Refused     T `json:"refused"`
	WouldRefuse T `json:"would_refuse"`
}

type ruleActivity struct {
	Name       string              `json:"name"`
	LastMinute outcomes[uint64]    `json:"last_minute"`
	LastHour   outcomes[uint64]    `json:"last_hour"`
	Series     *outcomes[[]uint32] `json:"series,omitempty"`
}

// activity sums up every rule, and adds the series only of those asked for: with
// hundreds of rules, all of them would be megabytes.
func (a *api) activity(w http.ResponseWriter, r *http.Request) error {
	wanted := map[string]bool{}
	for _, name := range r.URL.Query()["series"] {
		wanted[name] = true
	}
	history := a.control.History()
	rules := make([]ruleActivity, len(history.Rules))
	for i, s := range history.Rules {
		series := outcomes[[]uint32]{s.Admitted, s.Refused, s.WouldRefuse}
		rules[i] = ruleActivity{Name: s.Rule, LastMinute: sumLast(series, int(time.Minute/history.Step)), LastHour: sumLast(series, len(s.Admitted))}
		if wanted[s.Rule] {
			rules[i].Series = &series
		}
	}
	return reply(w, members{"end": history.End, "step_seconds": history.Step.Seconds(), "rules": rules})
}

func sumLast(series outcomes[[]uint32], buckets int) outcomes[uint64] {
	sum := func(counts []uint32) (total uint64) {
		for _, count := range counts[len(counts)-buckets:] {
			total += uint64(count)
		}
		return total
	}
	return outcomes[uint64]{sum(series.Admitted), sum(series.Refused), sum(series.WouldRefuse)}
}

type refused struct {
	Time     time.Time `json:"time"`
	Rule     string    `json:"rule,omitempty"`
	Code     string    `json:"code"`
	Address  string    `json:"address,omitempty"`
	User     string    `json:"user,omitempty"`
	ID       string    `json:"id,omitempty"`
	Count    uint64    `json:"count"`
	Observed bool      `json:"observed"`
}

func (a *api) refusals(w http.ResponseWriter, _ *http.Request) error {
	convert := func(r slowmode.Refused) refused { return refused(r) }
	top, latest := a.control.Refusals()
	return reply(w, members{"top": each(top, convert), "latest": each(latest, convert)})
}
