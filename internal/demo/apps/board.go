package apps

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
)

// What a flood destroys: it fills threads until they close, and pushes others off the board.
const (
	MaxReplies = 1000
	maxThreads = 300
)

const boardSchema = `
CREATE TABLE thread_rows (
	id       INTEGER PRIMARY KEY,
	title    TEXT NOT NULL,
	archived BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE TABLE posts (
	id      INTEGER PRIMARY KEY,
	thread  INTEGER NOT NULL REFERENCES thread_rows,
	content TEXT NOT NULL,
	posted  TEXT NOT NULL DEFAULT (datetime('now', 'localtime'))
);
CREATE INDEX posts_by_thread ON posts (thread);
CREATE VIEW threads AS SELECT *,
	(SELECT count(*) - 1 FROM posts WHERE thread = t.id) AS replies,
	(SELECT max(id) FROM posts WHERE thread = t.id) AS last_post
	FROM thread_rows t;
`

const selectThreads = `SELECT id, title, replies, archived FROM threads `

type thread struct {
	ID       int64
	Title    string
	Replies  int
	Archived bool
	Posts    []post
}

func (t *thread) columns() []any { return []any{&t.ID, &t.Title, &t.Replies, &t.Archived} }

// Full reports whether the thread has closed.
func (t *thread) Full() bool { return t.Replies >= MaxReplies }

type post struct {
	Number          int
	Content, Posted string
}

func (p *post) columns() []any { return []any{&p.Number, &p.Content, &p.Posted} }

const noSuchThread = "There is no such thread."

func (a *Apps) seedBoard(ctx context.Context) error {
	for _, seed := range [][2]string{
		{"雑談スレ", "なんでも気軽にどうぞ。"},
		{"Paste the same text twice", "Post something, wait out the cooldown, and post it again, here or in another thread."},
		{"Reply twice in a row", "The second reply has to wait. Its text stays in the box, and the button comes back by itself."},
	} {
		if _, err := a.insertThread(ctx, seed[0], seed[1]); err != nil {
			return err
		}
	}
	return nil
}

func (a *Apps) listThreads(r *http.Request) (any, error) {
	return queryAll(r.Context(), a.db, (*thread).columns,
		selectThreads+`ORDER BY archived, last_post DESC LIMIT ?`, maxThreads+20)
}

func (a *Apps) showThread(r *http.Request) (any, error) {
	var t thread
	err := a.db.QueryRowContext(r.Context(), selectThreads+`WHERE id = ?`, r.PathValue("id")).Scan(t.columns()...)
	if err != nil {
		return nil, orElse(err, http.StatusNotFound, noSuchThread)
	}
	t.Posts, err = queryAll(r.Context(), a.db, (*post).columns,
		`SELECT row_number() OVER (ORDER BY id), content, posted FROM posts WHERE thread = ? ORDER BY id`, t.ID)
	return &t, err
}

func (a *Apps) createThread(_ http.ResponseWriter, r *http.Request) (reply, error) {
	title, err := text(r, "title", 100)
	if err != nil {
		return nil, err
	}
	content, err := text(r, "content", 2000)
	if err != nil {
		return nil, err
	}
	id, err := a.insertThread(r.Context(), title, content)
	return reply{"thread_id": id, "url": fmt.Sprintf("/board/%d", id)}, err
}

// insertThread opens a thread, and archives the stalest if the board is full.
func (a *Apps) insertThread(ctx context.Context, title, content string) (id int64, err error) {
	err = a.transact(ctx, func(tx *sql.Tx) error {
		if err := tx.QueryRowContext(ctx, `INSERT INTO thread_rows (title) VALUES (?) RETURNING id`, title).Scan(&id); err != nil {
			return err
		}
		if err := insertPost(ctx, tx, id, content); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE thread_rows SET archived = TRUE WHERE id IN
			(SELECT id FROM threads WHERE NOT archived ORDER BY last_post DESC LIMIT -1 OFFSET ?)`, maxThreads)
		return err
	})
	return id, err
}

func (a *Apps) createPost(_ http.ResponseWriter, r *http.Request) (reply, error) {
	content, err := text(r, "content", 2000)
	if err != nil {
		return nil, err
	}
	var t thread
	err = a.transact(r.Context(), func(tx *sql.Tx) error {
		err := tx.QueryRowContext(r.Context(), selectThreads+`WHERE id = ?`, r.PostFormValue("thread_id")).Scan(t.columns()...)
		if err != nil {
			return orElse(err, http.StatusNotFound, noSuchThread)
		}
		if t.Archived || t.Full() {
			return rejection{http.StatusConflict, "This thread takes no more replies."}
		}
		return insertPost(r.Context(), tx, t.ID, content)
	})
	return reply{"url": fmt.Sprintf("/board/%d#reply", t.ID)}, err
}

func insertPost(ctx context.Context, tx *sql.Tx, threadID int64, content string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO posts (thread, content) VALUES (?, ?)`, threadID, content)
	return err
}

func (a *Apps) transact(ctx context.Context, steps func(*sql.Tx) error) error {
	tx, err := a.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	if err := steps(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// OpenThread returns a thread of this title that takes replies, and starts one if there is none.
func (a *Apps) OpenThread(ctx context.Context, title, content string) (id int64, err error) {
	err = a.db.QueryRowContext(ctx, `SELECT id FROM threads WHERE title = ? AND NOT archived AND replies < ?`,
		title, MaxReplies).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return a.insertThread(ctx, title, content)
	}
	return id, err
}

// CountPosts counts the stored posts of a thread that contain mark.
func (a *Apps) CountPosts(ctx context.Context, threadID int64, mark string) (n int, err error) {
	err = a.db.QueryRowContext(ctx, `SELECT count(*) FROM posts WHERE thread = ? AND instr(content, ?)`, threadID, mark).Scan(&n)
	return n, err
}
