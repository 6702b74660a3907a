package apps

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
)

const sessionCookie = "PHPSESSID"

const todoSchema = `
CREATE TABLE users (
	id   INTEGER PRIMARY KEY,
	name TEXT NOT NULL UNIQUE COLLATE NOCASE,
	salt TEXT NOT NULL,
	hash BLOB NOT NULL
);
CREATE TABLE sessions (
	token TEXT PRIMARY KEY,
	user  INTEGER NOT NULL REFERENCES users
);
CREATE TABLE categories (
	id   INTEGER PRIMARY KEY,
	user INTEGER NOT NULL REFERENCES users,
	name TEXT NOT NULL,
	UNIQUE (user, name)
);
CREATE TABLE tasks (
	id       INTEGER PRIMARY KEY,
	user     INTEGER NOT NULL REFERENCES users,
	category INTEGER REFERENCES categories ON DELETE SET NULL,
	title    TEXT NOT NULL,
	done     BOOLEAN NOT NULL DEFAULT FALSE
);
`

type user struct {
	ID   int64  `json:"id"`
	Name string `json:"username"`
}

type category struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
}

func (c *category) columns() []any { return []any{&c.ID, &c.Name} }

type task struct {
	ID       int64  `json:"id"`
	Title    string `json:"title"`
	Category string `json:"category"`
	Done     bool   `json:"done"`
}

func (t *task) columns() []any { return []any{&t.ID, &t.Title, &t.Category, &t.Done} }

// hashPassword uses few rounds: the demo's accounts end with the demo.
func hashPassword(password, salt string) ([]byte, error) {
	return pbkdf2.Key(sha256.New, password, []byte(salt), 10_000, sha256.Size)
}

func credentials(r *http.Request) (name, password string, err error) {
	if name, err = text(r, "username", 40); err != nil {
		return "", "", err
	}
	password, err = text(r, "password", 200)
	return name, password, err
}

func (a *Apps) register(w http.ResponseWriter, r *http.Request) (reply, error) {
	name, password, err := credentials(r)
	if err != nil {
		return nil, err
	}
	salt := rand.Text()
	hash, err := hashPassword(password, salt)
	if err != nil {
		return nil, err
	}
	u := user{Name: name}
	err = a.db.QueryRowContext(r.Context(),
		`INSERT INTO users (name, salt, hash) VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING id`, name, salt, hash).Scan(&u.ID)
	if err != nil {
		return nil, orElse(err, http.StatusConflict, "That name is taken.")
	}
	return a.startSession(w, r, u)
}

func (a *Apps) login(w http.ResponseWriter, r *http.Request) (reply, error) {
	const wrong = "The name or the password is wrong."
	name, password, err := credentials(r)
	if err != nil {
		return nil, err
	}
	var (
		u    user
		salt string
		want []byte
	)
	err = a.db.QueryRowContext(r.Context(), `SELECT id, name, salt, hash FROM users WHERE name = ?`, name).Scan(&u.ID, &u.Name, &salt, &want)
	if err != nil {
		return nil, orElse(err, http.StatusUnauthorized, wrong)
	}
	hash, err := hashPassword(password, salt)
	if err != nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare(hash, want) == 0 {
		return nil, rejection{http.StatusUnauthorized, wrong}
	}
	return a.startSession(w, r, u)
}

func (a *Apps) startSession(w http.ResponseWriter, r *http.Request, u user) (reply, error) {
	token := rand.Text()
	if _, err := a.db.ExecContext(r.Context(), `INSERT INTO sessions VALUES (?, ?)`, token, u.ID); err != nil {
		return nil, err
	}
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Value: token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	return reply{"user": u}, nil
}

func sessionToken(r *http.Request) string {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (a *Apps) logout(w http.ResponseWriter, r *http.Request) (reply, error) {
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Path: "/", MaxAge: -1})
	_, err := a.db.ExecContext(r.Context(), `DELETE FROM sessions WHERE token = ?`, sessionToken(r))
	return reply{}, err
}

type userAction func(*http.Request, user) (reply, error)

func (a *Apps) signedIn(act userAction) action {
	return func(_ http.ResponseWriter, r *http.Request) (reply, error) {
		var u user
		err := a.db.QueryRowContext(r.Context(),
			`SELECT id, name FROM users JOIN sessions ON user = id WHERE token = ?`, sessionToken(r)).Scan(&u.ID, &u.Name)
		if err != nil {
			return nil, orElse(err, http.StatusUnauthorized, "Please log in.")
		}
		return act(r, u)
	}
}

func me(_ *http.Request, u user) (reply, error) { return reply{"user": u}, nil }

func (a *Apps) listTasks(r *http.Request, u user) (reply, error) {
	categories, err := queryAll(r.Context(), a.db, (*category).columns,
		`SELECT id, name FROM categories WHERE user = ? ORDER BY id`, u.ID)
	if err != nil {
		return nil, err
	}
	tasks, err := queryAll(r.Context(), a.db, (*task).columns, `SELECT t.id, title, ifnull(name, ''), done
		FROM tasks t LEFT JOIN categories c ON c.id = category WHERE t.user = ? ORDER BY t.id DESC`, u.ID)
	return reply{"user": u, "categories": categories, "tasks": tasks}, err
}

func (a *Apps) addCategory(r *http.Request, u user) (reply, error) {
	name, err := text(r, "name", 40)
	if err != nil {
		return nil, err
	}
	var id int64
	err = a.db.QueryRowContext(r.Context(),
		`INSERT INTO categories (user, name) VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING id`, u.ID, name).Scan(&id)
	return reply{"id": id}, orElse(err, http.StatusConflict, "You have that category already.")
}

// addTask files the task under no category unless category_id is one of the user's.
func (a *Apps) addTask(r *http.Request, u user) (reply, error) {
	title, err := text(r, "title", 200)
	if err != nil {
		return nil, err
	}
	var id int64
	err = a.db.QueryRowContext(r.Context(), `INSERT INTO tasks (user, title, category)
		VALUES (?1, ?2, (SELECT id FROM categories WHERE user = ?1 AND id = ?3)) RETURNING id`,
		u.ID, title, r.PostFormValue("category_id")).Scan(&id)
	return reply{"id": id}, err
}

// change runs a statement on the user's row that the field "id" names.
func (a *Apps) change(statement string) userAction {
	return func(r *http.Request, u user) (reply, error) {
		var id int64
		err := a.db.QueryRowContext(r.Context(), statement+` RETURNING id`, r.PostFormValue("id"), u.ID).Scan(&id)
		return reply{"id": id}, orElse(err, http.StatusNotFound, "It is gone already.")
	}
}
