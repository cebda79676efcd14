package console

import (
	"slices"

	"forum.bot/forum/platform"
)

var reviewPage = newPage[[]platform.Key]("review")

func (v *visit) reviewPage() error {
	if v.owner.Reviewed {
		return v.seeOther("/console")
	}
	keys, err := v.core.Keys(v.ctx(), v.caller)
	if err != nil {
		return err
	}
	return reviewPage.show(v, slices.DeleteFunc(keys, func(key platform.Key) bool { return key.BySession || isRevoked(key) }))
}

// review reads a form that has a field for each key, named by its id.
func (v *visit) review() error {
	var keep []string
	for keyID := range v.form {
		if v.field(keyID) == "keep" {
			keep = append(keep, keyID)
		}
	}
	revoked, err := v.core.ReviewKeys(v.ctx(), v.caller, keep)
	switch {
	case err != nil:
		return err
	case revoked > 0:
		return v.seeOther("/console/keys?done=review")
	}
	return v.seeOther("/console")
}
