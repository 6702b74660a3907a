package admin

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"time"
)

//go:embed panel openapi.yaml
var files embed.FS

func servePage(w http.ResponseWriter, r *http.Request) error {
	return serveFile(w, r, "panel/index.html")
}

func serveAsset(w http.ResponseWriter, r *http.Request) error {
	return serveFile(w, r, "panel/"+r.PathValue("file"))
}

func serveDescription(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/yaml")
	return serveFile(w, r, "openapi.yaml")
}

// serveFile lets a browser keep a file, and has it ask each time whether an
// upgrade has changed it.
func serveFile(w http.ResponseWriter, r *http.Request, name string) error {
	content, err := files.ReadFile(name)
	if err != nil {
		return notFound(w, r)
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
