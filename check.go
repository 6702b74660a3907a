package slowmode

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/slowmode/slowmode/internal/ledger"
)

// Check asks for one hit under a rule. Key has one value for each of the rule's
// parts, and is normalised as in [Guard.Allow].
type Check struct {
	Rule string
	Key  []string
}

const maxChecks = 32

// Check takes a hit for each of up to 32 checks, or for none. A check that is
// listed twice counts once. If they are allowed, the receipt is for Redeem.
func (c *Control) Check(ctx context.Context, checks ...Check) (d Decision, receipt string, err error) {
	g := c.guard
	p := g.plan.Load()
	if len(checks) == 0 || len(checks) > maxChecks {
		return Decision{}, "", mistake("checks", "%d checks are too few or too many; send 1 to %d", len(checks), maxChecks)
	}
	var t ticket
	var values [][]string // values[i] is the key of t.claims[i]
	for _, check := range checks {
		r, err := p.rule(check.Rule)
		if err != nil {
			return Decision{}, "", err
		}
		id, err := r.id(check.Key)
		if err != nil {
			return Decision{}, "", err
		}
		if r.byAddress {
			if d, decided := g.screenAddress(p, r, check.Key[0]); decided && d.Allowed {
				continue
			} else if decided {
				return d, "", nil
			}
		}
		listed := slices.ContainsFunc(t.claims, func(c ledger.Claim) bool { return c.ID == id })
		if s := r.setting.Load(); !s.off && id != 0 && !listed {
			t.add(r, s, id)
			values = append(values, check.Key)
		}
	}
	if err = ctx.Err(); err == nil && len(t.claims) > 0 {
		if t.at, err = g.ledger.Charge(t.claims); err != nil && !t.enforces() {
			return uncounted(nil), g.writeReceipt(nil, 0), nil
		}
	}
	if err != nil {
		return Decision{}, "", err
	}
	var hits []hit
	for _, l := range t.lines {
		for i := l.from; i < l.to; i++ {
			claim := &t.claims[i]
			if n := g.count(l.rule, claim, t.at != 0); n > 0 {
				g.recordKey(p, l.rule, claim, n, values[i]...)
			} else if claim.Charged() {
				hits = append(hits, hit{l.rule, claim.ID})
			}
		}
	}
	if d = t.decision(); d.Allowed {
		receipt = g.writeReceipt(hits, t.at)
	}
	return d, receipt, nil
}

// WriteRefusal answers r with the built-in 429 for d.
func (c *Control) WriteRefusal(w http.ResponseWriter, r *http.Request, d Decision) {
	d.answer().Write(w, r, d.RetryAfter)
}

// Redeem gives back the hits of a receipt from any instance on the same store.
// It reports false if that was done before, or if there is nothing to give back.
func (c *Control) Redeem(_ context.Context, receipt string) (refunded bool, err error) {
	g := c.guard
	data, err := receiptEncoding.DecodeString(receipt)
	if err != nil || len(data) < signatureSize+16 || !hmac.Equal(data[:signatureSize], g.sign(data[signatureSize:])) {
		return false, mistake("receipt", "this is not a receipt of this site; send it exactly as the check returned it")
	}
	data = data[signatureSize:]
	at, nonce := int64(binary.BigEndian.Uint64(data)), binary.BigEndian.Uint64(data[8:])
	var hits []hit
	for data = data[16:]; len(data) > 0; {
		end := 10 + int(binary.BigEndian.Uint16(data[8:]))
		if r := g.plan.Load().byName[string(data[10:end])]; r != nil {
			hits = append(hits, hit{r, binary.BigEndian.Uint64(data)})
		}
		data = data[end:]
	}
	return g.refundOnce(hits, at, nonce)
}

var receiptEncoding = base64.RawURLEncoding.Strict()

const signatureSize = 16

// writeReceipt encodes a signature, the time, a nonce, and each hit's id and rule.
func (g *Guard) writeReceipt(hits []hit, at int64) string {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, 64), uint64(at))
	data = binary.BigEndian.AppendUint64(data, rand.Uint64())
	for _, h := range hits {
		data = binary.BigEndian.AppendUint64(data, h.id)
		data = append(binary.BigEndian.AppendUint16(data, uint16(len(h.rule.Name))), h.rule.Name...)
	}
	return receiptEncoding.EncodeToString(append(g.sign(data), data...))
}

func (g *Guard) sign(data []byte) []byte {
	mac := hmac.New(sha256.New, g.ledger.Secret())
	mac.Write(data)
	return mac.Sum(nil)[:signatureSize]
}
