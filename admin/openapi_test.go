package admin

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/slowmode/slowmode"
)

var description = sync.OnceValues(func() (*openapi3.T, error) {
	doc, err := openapi3.NewLoader().LoadFromFile("openapi.yaml")
	if err != nil {
		return nil, err
	}
	return doc, doc.Validate(context.Background())
})

// describedPath spells a pattern of ServeMux as OpenAPI does.
var describedPath = strings.NewReplacer("{$}", "", "...}", "}").Replace

// checkDescribed fails if an answer, or a request that succeeded, differs from openapi.yaml.
func checkDescribed(t testing.TB, r *http.Request, body string, w *httptest.ResponseRecorder) {
	t.Helper()
	doc, err := description()
	if err != nil {
		t.Fatal(err)
	}
	if r.Pattern == "/" || w.Code == http.StatusMethodNotAllowed || w.Code == http.StatusNotModified {
		return // no operation, or no answer of its own
	}
	route := &routers.Route{Spec: doc, Method: r.Method, Path: describedPath(r.Pattern)}
	if route.PathItem = doc.Paths.Value(route.Path); route.PathItem == nil || route.PathItem.GetOperation(r.Method) == nil {
		t.Fatalf("openapi.yaml lacks %s %s", r.Method, route.Path)
	}
	route.Operation = route.PathItem.GetOperation(r.Method)
	r.Body = io.NopCloser(strings.NewReader(strings.TrimPrefix(body, "\ufeff")))
	r.Header.Set("Content-Type", "application/json")
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true}
	request := &openapi3filter.RequestValidationInput{Request: r, Route: route, Options: options, PathParams: map[string]string{
		"name": r.PathValue("name"), "address": r.PathValue("address"), "file": r.PathValue("file"),
	}}
	if w.Code == http.StatusOK {
		if err := openapi3filter.ValidateRequest(t.Context(), request); err != nil {
			t.Errorf("%s %s succeeded against openapi.yaml: %v", r.Method, r.URL, err)
		}
	}
	response := &openapi3filter.ResponseValidationInput{RequestValidationInput: request, Status: w.Code, Header: w.Header(), Options: options}
	if err := openapi3filter.ValidateResponse(t.Context(), response.SetBodyBytes(w.Body.Bytes())); err != nil {
		t.Errorf("the answer to %s %s differs from openapi.yaml: %v", r.Method, r.URL, err)
	}
}

func TestEveryRouteIsDescribedWithItsAccess(t *testing.T) {
	doc, err := description()
	if err != nil {
		t.Fatal(err)
	}
	described := map[string]access{}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			switch security := operation.Security; {
			case security == nil:
				described[method+" "+path] = operator
			case len(*security) == 0:
				described[method+" "+path] = anybody
			default:
				described[method+" "+path] = app
			}
		}
	}
	served := map[string]access{}
	for pattern, methods := range (&api{control: newFixture(t, slowmode.Config{}).guard.Control()}).routes() {
		for method, route := range methods {
			served[method+" "+describedPath(pattern)] = route.access
		}
	}
	for _, call := range slices.Concat(slices.Collect(maps.Keys(served)), slices.Collect(maps.Keys(described))) {
		s, isServed := served[call]
		if d, isDescribed := described[call]; isServed != isDescribed || s != d {
			t.Errorf("%s: served %t with access %d, described %t with access %d", call, isServed, s, isDescribed, d)
		}
	}
}
