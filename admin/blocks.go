package admin

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowmode/slowmode"
)

type block struct {
	Address string    `json:"address"`
	Ban     bool      `json:"ban"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until,omitzero"`
}

func newBlock(b slowmode.Block) block {
	if b.Range.IsSingleIP() {
		return block{b.Range.Addr().String(), b.Ban, b.Since, b.Until}
	}
	return block{b.Range.String(), b.Ban, b.Since, b.Until}
}

func (a *api) listBlocks(w http.ResponseWriter, r *http.Request) error {
	blocks := a.control.Blocks()
	if search := strings.ToLower(strings.TrimSpace(r.URL.Query().Get("search"))); search != "" {
		addr, _ := netip.ParseAddr(search) // no range contains what is no address
		blocks = slices.DeleteFunc(blocks, func(b slowmode.Block) bool {
			return !b.Range.Contains(addr.Unmap()) && !strings.Contains(b.Range.String(), search)
		})
	}
	total := len(blocks)
	offset, err := queryNumber(r, "offset", 0)
	if err != nil {
		return err
	}
	limit, err := queryNumber(r, "limit", total)
	if err != nil {
		return err
	}
	blocks = blocks[min(offset, total):]
	return reply(w, members{"blocks": each(blocks[:min(limit, len(blocks))], newBlock), "total": total})
}

func queryNumber(r *http.Request, name string, fallback int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, slowmode.Mistakes{{Field: name, Problem: fmt.Sprintf("%.64q is not a whole number of 0 or more", text)}}
	}
	return n, nil
}

func (a *api) block(w http.ResponseWriter, r *http.Request) error {
	body, err := readObject(w, r, "address", "for")
	if err != nil {
		return err
	}
	address, lasting := body.text("address", "203.0.113.7"), body.lasting()
	if err := body.err(); err != nil {
		return err
	}
	b, err := a.control.Block(r.Context(), caller(a.control, r), address, lasting)
	if err != nil {
		return err
	}
	return reply(w, newBlock(b))
}

func (a *api) unblock(w http.ResponseWriter, r *http.Request) error {
	address := r.PathValue("address")
	found, err := a.control.Unblock(r.Context(), caller(a.control, r), address)
	if err != nil {
		return err
	}
	if !found {
		cause := fmt.Sprintf("there is no block of %q; name it as /v1/blocks lists it", address)
		return failure{http.StatusNotFound, "NOT_FOUND", "address", cause}
	}
	return reply(w, members{"success": true})
}
