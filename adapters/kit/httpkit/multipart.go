package httpkit

import (
	"bytes"
	"mime"
	"mime/multipart"
	"net/http"
)

// parsedMultipart writes out a multipart form that an earlier middleware has parsed, as
// the handler will look there. It leaves the files empty. It returns nil if there is no such form.
func parsedMultipart(r *http.Request) []byte {
	form := r.MultipartForm
	if form == nil || len(form.Value)+len(form.File) == 0 {
		return nil
	}
	var encoded bytes.Buffer
	writer := multipart.NewWriter(&encoded)
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if writer.SetBoundary(params["boundary"]) != nil {
		return nil
	}
	// Writing to a buffer cannot fail.
	for name, values := range form.Value {
		for _, value := range values {
			_ = writer.WriteField(name, value)
		}
	}
	for name, files := range form.File {
		for range files {
			_, _ = writer.CreateFormFile(name, "file")
		}
	}
	_ = writer.Close()
	return encoded.Bytes()
}
