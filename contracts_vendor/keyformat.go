package contracts

// KeyFormat says how an API key is spelled.
type KeyFormat struct {
	Description    string `json:"description"`
	Prefix         string `json:"prefix"`
	Alphabet       string `json:"alphabet"`
	PublicIDLength int    `json:"public_id_length"`
	SecretLength   int    `json:"secret_length"`
	ChecksumLength int    `json:"checksum_length"`
	Pattern        string `json:"pattern"`
}

// Key is the format of every key. An operator cannot change it.
var Key = mustRead[KeyFormat]("key-format.json")
