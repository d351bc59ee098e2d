package kc

// Request is one round of a command. Each further round repeats the arguments, and adds what the last reply asked for.
type Request struct {
	Args        []string     `json:"args"`
	RetryParams *RetryParams `json:"retryParams"`
	EditApply   *Edit        `json:"editApply"`
	// FileContent is absent also for a file that is empty.
	FileContent string `json:"fileContent,omitempty"`
}

// Reply may ask for one more round. kc polls first, then reads a file, then edits, and never goes back. It prints only
// the last reply, and exits with its Status.
type Reply struct {
	Stdout      string       `json:"stdout"`
	Stderr      string       `json:"stderr"`
	Status      int          `json:"rc"`
	RetryParams *RetryParams `json:"retryParams,omitempty"`
	ReadFile    *ReadFile    `json:"readFile,omitempty"`
	Edit        *Edit        `json:"edit,omitempty"`
	File        *File        `json:"file,omitempty"`
	Config      *Config      `json:"config,omitempty"`
}

// RetryParams come back unchanged every 2 seconds, until a reply has none.
type RetryParams struct {
	Type            string `json:"type"`
	ChangeRequestID string `json:"changeRequestId"`
	ResourceID      string `json:"resourceId"`
	Operation       string `json:"operation,omitempty"`
}

// ReadFile asks for the content of one of the caller's files, or with the path "-" of its standard input.
type ReadFile struct {
	Path string `json:"path"`
}

// Edit has kc open a text in an editor, and send back the result.
type Edit struct {
	Type       string `json:"type"`
	ResourceID string `json:"resourceId"`
	Content    string `json:"content"`
	// Error is why the last edit was refused.
	Error string `json:"error,omitempty"`
}

// File is one for kc to write. Its content is in base64.
type File struct {
	Content     string `json:"content"`
	Destination string `json:"destination"`
}

// Config has kc read or change its profiles.
type Config struct {
	Action  string  `json:"action"`
	Profile string  `json:"profile,omitempty"`
	Server  *string `json:"server,omitempty"`
	Token   *string `json:"token,omitempty"`
}
