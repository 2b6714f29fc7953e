package bot

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/countersign/countersign/agent"
)

// Limits on the files of one message or one tool result.
const (
	maxFiles         = 5
	maxImageBytes    = 3_500_000 // providers take 5 MB of base64
	maxDocumentBytes = 100_000
	maxUploadBytes   = 10_000_000
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// readAttachments adds images and text files to speech, and says which it left out.
func (s *session) readAttachments(attachments []Attachment, speech *agent.Speech) (remarks []string) {
	for i, attachment := range attachments {
		err := fmt.Errorf("I read at most %d files of a message", maxFiles) //nolint:staticcheck // the pronoun
		if i < maxFiles {
			err = s.readAttachment(attachment, speech)
		}
		if err != nil {
			remark := fmt.Sprintf("I left out %q: %v.", oneLine(attachment.Name, 60), err)
			remarks = append(remarks, remark)
			speech.Documents += "\n\n[" + remark + "]"
		}
	}
	return remarks
}

func (s *session) readAttachment(attachment Attachment, speech *agent.Speech) error {
	host, ok := s.platform.Platform.(FileHost)
	if !ok {
		return errors.New("files cannot be read here")
	}
	limit := maxDocumentBytes
	if strings.HasPrefix(attachment.MediaType, "image/") {
		limit = maxImageBytes
	}
	if attachment.Size > limit {
		return fmt.Errorf("the limit is %d kB for an image and %d kB for a text file", maxImageBytes/1000, maxDocumentBytes/1000)
	}
	ctx, cancel := context.WithTimeout(s.work, sendTimeout)
	defer cancel()
	data, err := host.Download(ctx, attachment, limit)
	if err != nil {
		s.log().Warn("cannot download a file", "error", err)
		return errors.New("it could not be downloaded")
	}
	switch mediaType := http.DetectContentType(data); {
	case slices.Contains(imageTypes, mediaType):
		speech.Images = append(speech.Images, agent.File{Name: attachment.Name, MediaType: mediaType, Data: data})
	case strings.HasPrefix(mediaType, "text/") && len(data) <= maxDocumentBytes:
		text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
		speech.Documents += fmt.Sprintf("\n\n[Attached file %q]\n%s", attachment.Name, text)
		return err
	default:
		return errors.New("only text files and PNG, JPEG, GIF and WebP images can be read")
	}
	return nil
}

// upload shows a tool's files in the thread. They are not stored, so a crash at this moment loses them.
func (s *session) upload(files []agent.File) {
	host, ok := s.platform.Platform.(FileHost)
	if !ok || len(files) == 0 {
		return
	}
	place := s.state.Origin
	s.commitThenStart(func() func() {
		var failed []string
		for i, file := range files {
			ctx, cancel := context.WithTimeout(s.work, 2*sendTimeout)
			err := errors.New("over the limit")
			if i < maxFiles && len(file.Data) <= maxUploadBytes {
				err = whileRateLimited(ctx, func() error { return host.Upload(ctx, place, file) })
			}
			cancel()
			if err != nil {
				s.log().Warn("cannot upload a file", "error", err)
				failed = append(failed, file.Name)
			}
		}
		return func() {
			if len(failed) > 0 {
				s.notify(fmt.Sprintf("I could not show these files (the limit is %d of %d MB each): %s",
					maxFiles, maxUploadBytes/1_000_000, strings.Join(failed, ", ")))
			}
		}
	})
}
