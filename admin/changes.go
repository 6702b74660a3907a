package admin

import (
	"net/http"
	"time"

	"github.com/slowmode/slowmode"
)

type change struct {
	Time    time.Time `json:"time"`
	From    string    `json:"from"`
	Action  string    `json:"action"`
	Subject string    `json:"subject"`
	Before  string    `json:"before,omitempty"`
	After   string    `json:"after,omitempty"`
	Until   time.Time `json:"until,omitzero"`
}

func (a *api) changes(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, members{"changes": each(a.control.Changes(), func(c slowmode.Change) change { return change(c) })})
}
