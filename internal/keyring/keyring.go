// Package keyring keeps one random key for each purpose in the database,
// wrapped by the operator's secret. Changing the secret rewraps the keys and
// leaves them the same, so whatever they signed stays valid.
package keyring

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"forum.bot/forum/internal/postgres"
)

// Key is 256 secret bits.
type Key [32]byte

// Ring holds a key for each purpose.
type Ring struct {
	Session, PayLink, Service Key // sign the three kinds of token
	Idempotency               Key // seals stored answers
	Pseudonym                 Key // hides the peers and addresses that limits count
	BoardAuthor               Key // makes author fingerprints
	Deployment                Key // tells our payments from others in one Stripe account
	OAuth                     Key // signs grants' tokens, and seals registrations and requests for consent
	MCPSession                Key // ties an MCP server's session to an account
}

// Open unwraps the keys, making any that do not exist yet. The first secret is
// the current one; a key that only a later one unwraps is wrapped again.
func Open(ctx context.Context, pool *pgxpool.Pool, secrets []string) (*Ring, error) {
	var ring Ring
	purposes := []struct {
		name string
		key  *Key
	}{
		{"session", &ring.Session}, {"pay_link", &ring.PayLink}, {"service", &ring.Service},
		{"idempotency", &ring.Idempotency}, {"pseudonym", &ring.Pseudonym},
		{"board_author", &ring.BoardAuthor}, {"deployment", &ring.Deployment},
		{"oauth", &ring.OAuth}, {"mcp_session", &ring.MCPSession},
	}
	err := postgres.InTx(ctx, pool, func(tx *postgres.Tx) error {
		for _, purpose := range purposes {
			if err := unwrap(ctx, tx, purpose.name, secrets, purpose.key); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("open the keyring: %w", err)
	}
	return &ring, nil
}

func unwrap(ctx context.Context, tx *postgres.Tx, purpose string, secrets []string, key *Key) error {
	wrapper := func(secret string) Key { return Key(sha256.Sum256([]byte(secret))).Derive(purpose) }

	rand.Read(key[:])
	var wrapped []byte
	err := tx.QueryRow(ctx, `
		INSERT INTO shared.keyring AS k (purpose, wrapped) VALUES ($1, $2)
		ON CONFLICT (purpose) DO UPDATE SET wrapped = k.wrapped
		RETURNING wrapped`, purpose, wrapper(secrets[0]).Seal(key[:])).Scan(&wrapped)
	if err != nil {
		return err
	}
	for i, secret := range secrets {
		plain, err := wrapper(secret).Open(wrapped)
		if err != nil {
			continue
		}
		*key = Key(plain)
		if i > 0 {
			tx.Queue(`UPDATE shared.keyring SET wrapped = $2 WHERE purpose = $1`, purpose, wrapper(secrets[0]).Seal(plain))
		}
		return nil
	}
	return errors.New("FORUM_SECRET is not the secret of this database; to change it, start once with FORUM_SECRET=new,old")
}

// Derive returns the HMAC-SHA-256 of parts, each preceded by its length. It
// serves as a subkey, or as a pseudonym that only k can check.
func (k Key) Derive(parts ...string) Key {
	mac := hmac.New(sha256.New, k[:])
	for _, part := range parts {
		mac.Write(append(binary.AppendUvarint(nil, uint64(len(part))), part...))
	}
	return Key(mac.Sum(nil))
}

// Seal encrypts and authenticates plain.
func (k Key) Seal(plain []byte) []byte {
	return k.aead().Seal(nil, nil, plain, nil) //nolint:gosec // This AEAD draws its own nonce.
}

// Open undoes Seal.
func (k Key) Open(sealed []byte) ([]byte, error) { return k.aead().Open(nil, nil, sealed, nil) }

func (k Key) aead() cipher.AEAD {
	// Neither call can fail with a key of this length.
	block, _ := aes.NewCipher(k[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
