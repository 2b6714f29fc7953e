package slacktest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// File is a file on a message.
type File struct {
	Name, MediaType string
	Data            []byte
	// Withheld leaves the details out of events, as in Slack Connect; files.info has them.
	Withheld bool
	// Forbidden sends a download to the sign-in page, as when the app lacks access.
	Forbidden bool
	// External marks a link to another service.
	External bool

	id string
}

func (s *Server) wireFile(f *File) object {
	return object{
		"id": f.id, "name": f.Name, "mimetype": f.MediaType, "size": len(f.Data), "is_external": f.External,
		"url_private_download": s.http.URL + "/files/" + f.id,
	}
}

func (s *Server) filesInfo(p params) (object, error) {
	f := s.files[p["file"]]
	if f == nil {
		return nil, refusal("file_not_found")
	}
	return object{"file": s.wireFile(f)}, nil
}

func (s *Server) serveDownload(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	var f File
	if known := s.files[r.PathValue("id")]; known != nil {
		f = *known
	}
	s.mu.Unlock()
	switch {
	case f.id == "":
		http.NotFound(w, r)
	case f.Forbidden || r.Header.Get("Authorization") != "Bearer "+BotToken:
		http.Redirect(w, r, "/signin?redir="+url.QueryEscape("/files/"+f.id), http.StatusFound)
	default:
		w.Header().Set("Content-Type", f.MediaType)
		_, _ = w.Write(f.Data)
	}
}

func serveSignIn(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "<html><body>Sign in to Slack</body></html>")
}

func (s *Server) beginUpload(p params) (object, error) {
	if length, _ := strconv.Atoi(p["length"]); length <= 0 || p["filename"] == "" {
		return nil, refusal("invalid_arguments")
	}
	f := &File{id: s.newID("F"), Name: p["filename"]}
	s.files[f.id] = f
	return object{"file_id": f.id, "upload_url": s.http.URL + "/files/" + f.id}, nil
}

func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	var data []byte
	part, _, err := r.FormFile("file")
	if err == nil {
		defer part.Close()
		data, err = io.ReadAll(part)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.files[r.PathValue("id")]
	if err != nil || f == nil {
		http.Error(w, "bad upload", http.StatusBadRequest)
		return
	}
	f.Data, f.MediaType = data, http.DetectContentType(data)
}

func (s *Server) completeUpload(p params) (object, error) {
	c, err := s.writableChannel(p["channel_id"])
	if err != nil {
		return nil, err
	}
	var listed []struct{ ID string }
	if json.Unmarshal([]byte(p["files"]), &listed) != nil || len(listed) != 1 {
		return nil, refusal("invalid_arguments")
	}
	f := s.files[listed[0].ID]
	if f == nil || f.Data == nil {
		return nil, refusal("file_not_found")
	}
	m := s.add(c, c.root(p["thread_ts"]), BotUserID)
	m.Files, m.subtype = []File{*f}, "file_share"
	m.show(Revision{})
	s.announce(m, "")
	return object{"files": []object{{"id": f.id}}}, nil
}
