// Package contracts holds the facts that all parts must agree on: the key
// format, the error dictionary, the money rules, the catalogue and the Terms.
//
// They are embedded JSON. An operator may replace the last three, and what
// [Load] returns is checked and fixed for the life of the process.
package contracts

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/go-json-experiment/json"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/internal/jsonerr"
	"forum.bot/forum/internal/validate"
)

// Files is the built-in JSON.
//
//go:embed *.json schemas catalogue tos
var Files embed.FS

// Set is what one deployment sells, and on which conditions.
type Set struct {
	Money Money
	// Products is ordered by slug.
	Products []catalogue.Product
	// Terms is ordered by date of publication.
	Terms []Terms
}

// Load returns the built-in set, in which each of money.json, catalogue/ and
// tos/ is replaced by its namesake in dir, if dir has one. An empty dir
// replaces nothing. The error lists every fault, by file and field.
func Load(dir string) (*Set, error) {
	money, products, terms := fs.FS(Files), fs.FS(Files), fs.FS(Files)
	if dir != "" {
		own := os.DirFS(dir)
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		found := false
		for _, entry := range entries {
			switch name := entry.Name(); {
			case name == "money.json":
				money, found = own, true
			case name == "catalogue":
				products, found = own, true
			case name == "tos":
				terms, found = own, true
			case isJSON(name) || strings.EqualFold(name, "catalogue") || strings.EqualFold(name, "catalog") || strings.EqualFold(name, "tos"):
				return nil, fmt.Errorf("%s would not be read: the names that count are money.json, catalogue/*.json and tos/*.json", name)
			}
		}
		if !found {
			return nil, fmt.Errorf("%s has none of money.json, catalogue/ and tos/", dir)
		}
	}

	var (
		set                              Set
		moneyErr, catalogueErr, termsErr error
	)
	set.Money, moneyErr = readChecked(money, "money.json", (*Money).check)
	set.Products, catalogueErr = loadCatalogue(products)
	set.Terms, termsErr = loadTerms(terms)
	if err := errors.Join(moneyErr, catalogueErr, termsErr); err != nil {
		return nil, err
	}
	return &set, nil
}

// readFolder reads and checks each JSON file in a folder.
func readFolder[T any](files fs.FS, folder string, check func(*T, *validate.Faults)) ([]T, error) {
	entries, err := fs.ReadDir(files, folder)
	if err != nil {
		return nil, err
	}
	var (
		records []T
		errs    []error
	)
	for _, entry := range entries {
		if isJSON(entry.Name()) {
			record, err := readChecked(files, path.Join(folder, entry.Name()), check)
			records, errs = append(records, record), append(errs, err)
		}
	}
	if len(records) == 0 {
		return nil, fmt.Errorf("%s/ has no .json file", folder)
	}
	return records, errors.Join(errs...)
}

// isJSON passes over the hidden files that editors and archivers leave.
func isJSON(name string) bool {
	return strings.EqualFold(path.Ext(name), ".json") && !strings.HasPrefix(name, ".")
}

func readChecked[T any](files fs.FS, name string, check func(*T, *validate.Faults)) (T, error) {
	record, err := read[T](files, name)
	if err != nil {
		return record, err
	}
	var found validate.Faults
	check(&record, &found)
	errs := make([]error, len(found))
	for i, fault := range found {
		errs[i] = fmt.Errorf("%s: %s", name, fault)
	}
	return record, errors.Join(errs...)
}

func read[T any](files fs.FS, name string) (T, error) {
	var record T
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return record, err
	}
	data = bytes.TrimPrefix(data, []byte(jsonerr.BOM))
	if err := json.Unmarshal(data, &record, json.RejectUnknownMembers(true)); err != nil {
		return record, fmt.Errorf("%s: %s", name, jsonerr.Explain(data, err))
	}
	return record, nil
}

// mustRead reads an embedded file, which can only be wrong in a broken build.
func mustRead[T any](name string) T {
	record, err := read[T](Files, name)
	if err != nil {
		panic(err)
	}
	return record
}
