// Package forum holds the platform API's OpenAPI document, which lives at the
// root of the repository so that people find it. The program is cmd/forumd.
package forum

import _ "embed"

// OpenAPI is openapi.json.
//
//go:embed openapi.json
var OpenAPI []byte
