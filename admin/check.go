package admin

import (
	"net/http"

	"github.com/slowmode/slowmode"
)

func (a *api) check(w http.ResponseWriter, r *http.Request) error {
	body, err := readObject(w, r, "rule", "key", "checks")
	if err != nil {
		return err
	}
	asked := []object{body}
	if body.has("checks") {
		if body.has("rule") || body.has("key") {
			body.wrong("checks", `give either "checks", or "rule" and "key"`)
		}
		asked = body.objects("checks", "rule", "key")
	}
	var checks []slowmode.Check
	for _, o := range asked {
		if body.err() == nil {
			checks = append(checks, slowmode.Check{Rule: o.text("rule", "post"), Key: o.key()})
		}
	}
	if err := body.err(); err != nil {
		return err
	}

	decision, receipt, err := a.control.Check(r.Context(), checks...)
	if err != nil {
		return err
	}
	if !decision.Allowed {
		refuse(w, r, a.control, decision)
		return nil
	}
	return reply(w, struct {
		Success   bool   `json:"success"`
		Remaining int    `json:"remaining"`
		Receipt   string `json:"receipt"`
	}{true, decision.Remaining, receipt})
}

func (a *api) refund(w http.ResponseWriter, r *http.Request) error {
	body, err := readObject(w, r, "receipt")
	if err != nil {
		return err
	}
	receipt := body.text("receipt", "the one that /v1/check returned")
	if err := body.err(); err != nil {
		return err
	}
	refunded, err := a.control.Redeem(r.Context(), receipt)
	if err != nil {
		return err
	}
	return reply(w, members{"success": true, "refunded": refunded})
}
