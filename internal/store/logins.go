package store

import (
	"fmt"
	"time"
)

// loginsKept bounds the sessions of one token, and its links. Past it, the oldest end.
const loginsKept = 100

// LocalLogin stands for the token of a login that was asked for at the daemon's socket.
const LocalLogin TokenHash = "local"

// Login is a session of the console, or a link that opens one.
type Login struct {
	IsLink  bool
	Token   TokenHash
	Expires time.Time
}

// AddLogin returns the secret by which the login is found. It also removes those that have expired.
func (tx *Tx) AddLogin(l Login) (secret string, err error) {
	if err := tx.exec("DELETE FROM logins WHERE expires <= $1", Now().UnixMilli()); err != nil {
		return "", err
	}
	err = tx.exec(`DELETE FROM logins WHERE token_hash = $1 AND is_link = $2 AND hash NOT IN
		(SELECT hash FROM logins WHERE token_hash = $1 AND is_link = $2 ORDER BY expires DESC LIMIT $3)`,
		string(l.Token), l.IsLink, loginsKept-1)
	if err != nil {
		return "", err
	}
	secret = fmt.Sprintf("%x", random(32))
	return secret, tx.exec("INSERT INTO logins VALUES ($1, $2, $3, $4)",
		string(HashToken(secret)), l.IsLink, string(l.Token), l.Expires.UnixMilli())
}

// LoginToken returns the token of a link or of a session that has not expired.
func (tx *Tx) LoginToken(secret string, isLink bool) (TokenHash, error) {
	var token string
	err := tx.row("SELECT token_hash FROM logins WHERE hash = $1 AND is_link = $2 AND expires > $3",
		string(HashToken(secret)), isLink, Now().UnixMilli()).Scan(&token)
	return TokenHash(token), notFound(err)
}

// RemoveLogin ends a link or a session.
func (tx *Tx) RemoveLogin(secret string) error {
	return tx.exec("DELETE FROM logins WHERE hash = $1", string(HashToken(secret)))
}
