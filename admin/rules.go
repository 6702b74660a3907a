package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/slowmode/slowmode"
)

// setting is a limit, in words and in numbers, and a mode.
type setting struct {
	Limit         slowmode.Limit `json:"limit"`
	Count         int            `json:"count"`
	WindowSeconds float64        `json:"window_seconds"`
	Mode          slowmode.Mode  `json:"mode"`
}

func newSetting(l slowmode.Limit, m slowmode.Mode) setting {
	return setting{l, l.Count, l.Per.Seconds(), cmp.Or(m, slowmode.Enforce)}
}

type rule struct {
	Name string `json:"name"`
	setting
	Match      []string  `json:"match"`
	By         []string  `json:"by"`
	Configured setting   `json:"configured"`
	Overridden bool      `json:"overridden"`
	Until      time.Time `json:"until,omitzero"`
}

func newRule(s slowmode.RuleState) rule {
	by := s.Configured.By
	if s.Configured.Key != nil {
		by = []string{"custom"}
	} else if len(by) == 0 {
		by = []string{"ip"}
	}
	return rule{
		Name: s.Name, setting: newSetting(s.Limit, s.Mode),
		Match: append([]string{}, s.Configured.Match...), By: by,
		Configured: newSetting(s.Configured.Limit, s.Configured.Mode),
		Overridden: s.Overridden, Until: s.Until,
	}
}

func (a *api) listRules(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, members{"rules": each(a.control.Rules(), newRule)})
}

func (a *api) override(w http.ResponseWriter, r *http.Request) error {
	body, err := readObject(w, r, "limit", "mode", "for")
	if err != nil {
		return err
	}
	o := slowmode.Override{
		Limit: optional(body, "limit", "1 per 30s", func(text string) (*slowmode.Limit, error) {
			limit, err := slowmode.ParseLimit(text)
			return &limit, err
		}),
		Mode: optional(body, "mode", "observe", func(text string) (slowmode.Mode, error) { return slowmode.Mode(text), nil }),
		For:  body.lasting(),
	}
	if err := body.err(); err != nil {
		return err
	}
	if err := a.control.Override(r.Context(), caller(a.control, r), r.PathValue("name"), o); err != nil {
		return err
	}
	return a.replyRule(w, r.PathValue("name"))
}

func (a *api) clearOverride(w http.ResponseWriter, r *http.Request) error {
	if err := a.control.ClearOverride(r.Context(), caller(a.control, r), r.PathValue("name")); err != nil {
		return err
	}
	return a.replyRule(w, r.PathValue("name"))
}

func (a *api) replyRule(w http.ResponseWriter, name string) error {
	for _, state := range a.control.Rules() {
		if state.Name == name {
			return reply(w, newRule(state))
		}
	}
	return fmt.Errorf("%w %q", slowmode.ErrUnknownRule, name) // a reload came between
}

func (a *api) reset(w http.ResponseWriter, r *http.Request) error {
	body, err := readObject(w, r, "rule", "key", "id")
	if err != nil {
		return err
	}
	name, key := body.text("rule", "post"), body.key()
	id := optional(body, "id", "9f86d081884c7d65", func(text string) (string, error) { return text, nil })
	if body.has("id") && body.has("key") {
		body.wrong("id", `give either "key" or "id"`)
	}
	if err := body.err(); err != nil {
		return err
	}
	if id != "" {
		err = a.control.ResetID(r.Context(), caller(a.control, r), name, id)
	} else {
		err = a.control.Reset(r.Context(), caller(a.control, r), name, key...)
	}
	if err != nil {
		return err
	}
	return reply(w, members{"success": true})
}
