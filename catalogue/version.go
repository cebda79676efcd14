package catalogue

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/go-json-experiment/json"

	"forum.bot/forum/internal/postgres"
)

// versionBytes keeps a version short, since every page of call records spells it out.
const versionBytes = 6

// document returns a listing as it is stored and hashed, which is without its version.
func (l Listing) document() []byte {
	l.Version = ""
	document, _ := json.Marshal(&l, json.Deterministic(true)) // It was read from JSON.
	return document
}

func (l *Listing) setVersion() {
	sum := sha256.Sum256(l.document())
	l.Version = hex.EncodeToString(sum[:versionBytes])
}

// StoreVersions keeps the products' listings for good, so that the price of any
// call can be looked up by the version in its record.
func StoreVersions(ctx context.Context, db postgres.Querier, products []Product) error {
	for _, p := range products {
		_, err := db.Exec(ctx, `INSERT INTO catalogue.versions (version, product, listing) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			p.Version, p.Slug, string(p.document()))
		if err != nil {
			return fmt.Errorf("store the listing of %s: %w", p.Slug, err)
		}
	}
	return nil
}

// FindVersion returns a listing that has been stored.
func FindVersion(ctx context.Context, db postgres.Querier, version string) (listing Listing, _ error) {
	var document []byte
	err := db.QueryRow(ctx, `SELECT listing FROM catalogue.versions WHERE version = $1`, version).Scan(&document)
	if err == nil {
		err = json.Unmarshal(document, &listing)
	}
	if err != nil {
		return listing, fmt.Errorf("read the listing %s: %w", version, err)
	}
	listing.Version = version
	return listing, nil
}
