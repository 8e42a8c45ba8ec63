package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

func Verify(secret string, headers http.Header, body []byte) bool {
	id, sent := headers.Get("webhook-id"), headers.Get("webhook-timestamp")
	seconds, badTime := strconv.ParseInt(sent, 10, 64)
	key, badKey := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Split(secret, "_")[1], "="))
	if badTime != nil || badKey != nil || time.Since(time.Unix(seconds, 0)).Abs() > 5*time.Minute {
		return false
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(append([]byte(id+"."+sent+"."), body...))
	expected := []byte("v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return slices.ContainsFunc(strings.Fields(headers.Get("webhook-signature")), func(one string) bool {
		return hmac.Equal([]byte(one), expected)
	})
}
