package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestLinksLeadSomewhere(t *testing.T) {
	readme := string(must(os.ReadFile("../README.md")))
	for _, page := range append(must(filepath.Glob("*.md")), "../README.md") {
		if page != "../README.md" && !strings.Contains(readme, "](docs/"+page+") |") {
			t.Error("the README's table lacks ", page)
		}
		text := string(must(os.ReadFile(page)))
		for _, link := range regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`).FindAllStringSubmatch(text, -1) {
			target, anchor := filepath.Join(filepath.Dir(page), link[1]), link[2]
			if link[1] == "" {
				target = page
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(target), anchor) {
				t.Errorf("%s: %s leads nowhere", page, link[0][1:])
			}
		}
	}
}

func anchors(page string) (names []string) {
	text := string(must(os.ReadFile(page)))
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
