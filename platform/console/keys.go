package console

import (
	"slices"
	"time"

	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

// secretGrace is how long a repeated form still shows its key's secret. The
// browser throws away the answer to the first half of a double click.
const secretGrace = time.Minute

var (
	keysPage      = newPage[keyList]("keys")
	secretPage    = newPage[newKey]("secret")
	rotatePage    = newPage[platform.Key]("rotate")
	revokePage    = newPage[platform.Key]("revoke")
	revokeAllPage = newPage[struct{}]("revoke_all")
)

type keyList struct{ Live, Revoked []platform.Key }

func isRevoked(key platform.Key) bool { return key.State == entitlement.Revoked }

func (v *visit) keysPage() error {
	keys, err := v.core.Keys(v.ctx(), v.caller)
	if err != nil {
		return err
	}
	var list keyList
	for _, key := range keys {
		if isRevoked(key) {
			list.Revoked = append(list.Revoked, key)
		} else {
			list.Live = append(list.Live, key)
		}
	}
	return keysPage.show(v, list)
}

func (v *visit) issueKey() error {
	name := v.field("name")
	key, replayed, err := v.core.IssueKey(v.ctx(), v.caller, name, v.marker(name))
	if err != nil {
		return v.refused(err).keysPage()
	}
	return v.showSecret(newKey{IssuedKey: key}, replayed)
}

func (v *visit) rotatePage() error { return v.askAboutKey(rotatePage) }

func (v *visit) rotateKey() error {
	keyID := web.Param(v.c, "key_id")
	key, replayed, err := v.core.RotateKey(v.ctx(), platform.Rotation{
		Credential: v.sessionToken(), RequestID: v.requestID(), KeyID: keyID, Marker: v.marker(keyID),
	})
	if err != nil {
		return v.refused(err).rotatePage()
	}
	return v.showSecret(newKey{IssuedKey: key, Rotated: true}, replayed)
}

type newKey struct {
	platform.IssuedKey
	Rotated bool
}

// showSecret keeps the secret from whoever reloads the page later on.
func (v *visit) showSecret(key newKey, replayed bool) error {
	if replayed && v.core.Now().Sub(key.CreatedAt) > secretGrace {
		key.Secret = ""
	}
	return secretPage.show(v, key)
}

func (v *visit) revokePage() error { return v.askAboutKey(revokePage) }

func (v *visit) revokeKey() error {
	if err := v.core.RevokeKey(v.ctx(), v.caller, web.Param(v.c, "key_id")); err != nil {
		return err
	}
	return v.seeOther("/console/keys?done=revoke")
}

func (v *visit) revokeAllPage() error { return revokeAllPage.show(v, struct{}{}) }

func (v *visit) revokeAllKeys() error {
	if _, err := v.core.RevokeAllKeys(v.ctx(), v.caller); err != nil {
		return err
	}
	return v.seeOther("/console/keys?done=revoke-all")
}

// askAboutKey shows a question about the key that the path names.
func (v *visit) askAboutKey(question page[platform.Key]) error {
	keys, err := v.core.Keys(v.ctx(), v.caller)
	if err != nil {
		return err
	}
	keyID := web.Param(v.c, "key_id")
	i := slices.IndexFunc(keys, func(key platform.Key) bool { return key.KeyID == keyID })
	if i < 0 {
		return envelope.New(envelope.NotFound, "This account has no such key.")
	}
	return question.show(v, keys[i])
}
