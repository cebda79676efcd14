// Package validate gathers all that is wrong with a file, so that its author can
// mend everything in one go.
package validate

// Faults has a sentence for each rule that is broken.
type Faults []string

// Require notes that a field breaks a rule, unless ok. The rule continues a
// sentence that begins with the field's name.
func (f *Faults) Require(ok bool, field, rule string) {
	if !ok {
		*f = append(*f, field+" "+rule)
	}
}
