package store

import (
	"crypto/sha256"
	"fmt"

	"airlift.example/airlift/internal/resource"
	"airlift.example/airlift/internal/selector"
)

// mostTerms keeps the number of different queries small. The caller's own test covers the rest of a selector.
const mostTerms = 3

// termOf is a digest, since a label may hold more text than PostgreSQL's indexes take, and bytes that it refuses.
func termOf(label selector.Label) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %t %q", label.Key, label.AnyValue, label.Value))
	return fmt.Sprintf("%x", digest[:12])
}

func termsOf(labels selector.Selector) (terms []string) {
	for _, label := range labels.Required() {
		terms = append(terms, termOf(label))
	}
	return terms[:min(len(terms), mostTerms)]
}

func (tx *Tx) indexLabels(r *resource.Resource) error {
	if err := tx.exec("DELETE FROM labels WHERE resource_id = $1", r.Key()); err != nil {
		return err
	}
	for key, value := range r.Metadata.Labels {
		err := tx.exec("INSERT INTO labels VALUES ($1, $3), ($2, $3)",
			termOf(selector.Label{Key: key, Value: value}), termOf(selector.Label{Key: key, AnyValue: true}), r.Key())
		if err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) indexEarlierLabels() error {
	var indexed bool
	if err := tx.row("SELECT labels_indexed FROM installation").Scan(&indexed); err != nil || indexed {
		return err
	}
	all, err := tx.Search(Query{WithMetadata: true})
	if err != nil {
		return err
	}
	for _, match := range all {
		if err := tx.indexLabels(match.Resource); err != nil {
			return err
		}
	}
	return tx.exec("UPDATE installation SET labels_indexed = TRUE")
}

// PageByLabels is Page for all resources of a kind, less most of those that the selector does not match.
func (tx *Tx) PageByLabels(
	kind string,
	labels selector.Selector,
	afterID string,
	limit int,
) ([]*resource.Resource, error) {
	terms := termsOf(labels)
	if len(terms) == 0 {
		return tx.Page(kind, "", "", afterID, limit)
	}
	args := []any{kind, afterID, limit, terms[0]}
	matches := "SELECT t.resource_id FROM labels t WHERE t.term = $4 AND t.resource_id > $2 " +
		"AND (SELECT k.kind FROM resources k WHERE k.id = t.resource_id) = $1"
	for _, term := range terms[1:] {
		args = append(args, term)
		matches += fmt.Sprintf(" AND EXISTS (SELECT 1 FROM labels o WHERE o.term = $%d AND o.resource_id = t.resource_id)",
			len(args))
	}
	return tx.resources("WHERE r.id IN ("+matches+" ORDER BY t.resource_id LIMIT $3) ORDER BY r.id", args...)
}
