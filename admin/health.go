package admin

import (
	"cmp"
	"net/http"
)

func alive(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, members{"status": "ok"})
}

// ready tells a load balancer whether to send visitors here. An instance that
// goes on without its store stays ready: the store is down for its peers too, and
// taking them all out would take the site down.
func (a *api) ready(w http.ResponseWriter, _ *http.Request) error {
	h := a.control.Health()
	code, body := http.StatusOK, members{"status": "ready", "store": "up", "on_store_error": h.Policy}
	if !h.Up {
		body["status"], body["store"], body["since"] = "degraded", "down", h.Since
		if h.Policy == "refuse" {
			code, body["status"] = http.StatusServiceUnavailable, "unavailable"
		}
	}
	writeJSON(w, code, body)
	return nil
}

func (a *api) status(w http.ResponseWriter, _ *http.Request) error {
	h := a.control.Health()
	store := members{"kind": "memory", "up": h.Up, "since": h.Since, "errors": h.StoreErrors, "on_store_error": h.Policy}
	if h.Stored {
		store["kind"] = cmp.Or(a.store, "custom")
	}
	if !h.Up {
		store["error"] = h.Error
	}
	body := members{
		"instance": a.instance,
		"store":    store,
		"memory":   members{"bytes": h.Memory, "max_bytes": h.MaxMemory, "evictions": h.Evictions},
	}
	if h.ProxyPeer != "" {
		body["proxy"] = members{"peer": h.ProxyPeer, "remedy": h.ProxyRemedy}
	}
	return reply(w, body)
}
