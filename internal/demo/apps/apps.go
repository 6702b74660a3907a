// Package apps is the demo's message board and to-do app. They limit nothing and
// import nothing of the guard. Like the PHP apps that they stand for, they take
// every action at /api.php?action=….
package apps

import (
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"unicode/utf8"

	_ "modernc.org/sqlite" // the database driver
)

//go:embed pages static
var files embed.FS

var pages = template.Must(template.ParseFS(files, "pages/*.html"))

const maxRequestBytes = 64 << 10

// Apps serves both apps from one database.
type Apps struct {
	http.Handler
	db *sql.DB
}

// Open makes a new database at path, with a few threads in it.
func Open(ctx context.Context, path string) (*Apps, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=foreign_keys(on)&_pragma=synchronous(off)&_pragma=journal_mode(wal)")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // so each transaction has the database to itself
	a := &Apps{db: db}
	if _, err = db.ExecContext(ctx, boardSchema+todoSchema); err == nil {
		err = a.seedBoard(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("making the demo's database: %w", err), db.Close())
	}

	mux := http.NewServeMux()
	mux.Handle("GET /{$}", page("home.html", nil))
	mux.Handle("GET /board", page("board.html", a.listThreads))
	mux.Handle("GET /board/{id}", page("thread.html", a.showThread))
	mux.Handle("GET /todo", page("todo.html", nil))
	mux.Handle("GET /static/", http.FileServerFS(files))
	mux.Handle("/api.php", api{
		"POST create_thread": a.createThread,
		"POST create_post":   a.createPost,

		"POST register":        a.register,
		"POST login":           a.login,
		"POST logout":          a.logout,
		"GET me":               a.signedIn(me),
		"GET list":             a.signedIn(a.listTasks),
		"POST add_category":    a.signedIn(a.addCategory),
		"POST delete_category": a.signedIn(a.change(`DELETE FROM categories WHERE id = ? AND user = ?`)),
		"POST add_task":        a.signedIn(a.addTask),
		"POST toggle_task":     a.signedIn(a.change(`UPDATE tasks SET done = NOT done WHERE id = ? AND user = ?`)),
		"POST delete_task":     a.signedIn(a.change(`DELETE FROM tasks WHERE id = ? AND user = ?`)),
	})
	a.Handler = http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(mux), maxRequestBytes)
	return a, nil
}

// Close closes the database.
func (a *Apps) Close() error { return a.db.Close() }

// rejection is an error that is the visitor's to mend.
type rejection struct {
	status int
	reason string
}

func (r rejection) Error() string { return r.reason }

func asRejection(err error) rejection {
	if r, ok := errors.AsType[rejection](err); ok {
		return r
	}
	return rejection{http.StatusInternalServerError, err.Error()}
}

// reply is the JSON that an action answers. A browser that navigates is sent to its "url" instead.
type reply map[string]any

type action func(http.ResponseWriter, *http.Request) (reply, error)

// api holds the actions by method and name.
type api map[string]action

func (actions api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := reply(nil), error(rejection{http.StatusNotFound, "There is no such action."})
	if act, ok := actions[r.Method+" "+r.URL.Query().Get("action")]; ok {
		answer, err = act(w, r)
	}
	navigates := strings.Contains(r.Header.Get("Accept"), "text/html")
	url, hasURL := answer["url"].(string)
	switch {
	case err != nil && navigates:
		renderError(w, err)
	case err != nil:
		rejected := asRejection(err)
		writeJSON(w, rejected.status, reply{"success": false, "error": rejected.reason})
	case navigates && hasURL:
		http.Redirect(w, r, url, http.StatusSeeOther)
	default:
		answer["success"] = true
		writeJSON(w, http.StatusOK, answer)
	}
}

func writeJSON(w http.ResponseWriter, status int, answer reply) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // fails only if the visitor has gone
}

// page serves a template with what load, if any, returns.
func page(name string, load func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if load == nil {
			render(w, http.StatusOK, name, nil)
		} else if data, err := load(r); err != nil {
			renderError(w, err)
		} else {
			render(w, http.StatusOK, name, data)
		}
	}
}

func renderError(w http.ResponseWriter, err error) {
	rejected := asRejection(err)
	render(w, rejected.status, "error.html", rejected.reason)
}

func render(w http.ResponseWriter, status int, name string, data any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'self'")
	w.WriteHeader(status)
	_ = pages.ExecuteTemplate(w, name, data) // fails only if the visitor has gone
}

// text returns a posted field, which must have from 1 to limit characters.
func text(r *http.Request, field string, limit int) (string, error) {
	value := strings.TrimSpace(strings.ReplaceAll(r.PostFormValue(field), "\r\n", "\n"))
	if value == "" || utf8.RuneCountInString(value) > limit {
		return "", rejection{http.StatusBadRequest, fmt.Sprintf("The %s needs from 1 to %d characters.", field, limit)}
	}
	return value, nil
}

// queryAll reads each row of a query into the fields of a T that columns names.
func queryAll[T any](ctx context.Context, db *sql.DB, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// orElse turns "no such row" into a rejection.
func orElse(err error, status int, reason string) error {
	if errors.Is(err, sql.ErrNoRows) {
		return rejection{status, reason}
	}
	return err
}
