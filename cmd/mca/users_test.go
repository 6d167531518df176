package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// These two users need not exist.
const owner, other = 61001, 61002

// A sharedDir is a folder in which every user can make files, as /tmp is.
type sharedDir struct {
	t   *testing.T
	dir string
}

func newSharedDir(t *testing.T) sharedDir {
	if os.Getuid() != 0 {
		t.Skip("needs root, to act as two users")
	}
	dir := must(os.MkdirTemp("", "mca-users"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	must(0, os.Chmod(dir, 0o777|fs.ModeSticky))
	return sharedDir{t, dir}
}

func (c sharedDir) as(user uint32, script string) *exec.Cmd {
	cmd := sh("umask 0; " + script)
	cmd.Dir, cmd.SysProcAttr = c.dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	cmd.Env = append(os.Environ(), "HOME=/root", "XDG_CONFIG_HOME=", "MCA_SYSCONFDIR=/nonexistent",
		fmt.Sprint("XDG_RUNTIME_DIR=", c.dir, "/run", user))
	return cmd
}

func (c sharedDir) does(user uint32, script string, status int, pattern string) {
	c.t.Helper()
	shell(c.t, c.as(user, script), status, pattern)
}

func TestUserWhoIsNotRoot(t *testing.T) {
	c := newSharedDir(t)
	c.does(owner, "mca run -n 2 ranks swap", 0, intact)
	c.does(owner, "mca run -n 2 --param btl=tls --param plugin_path="+pluginDir+
		" --param checkpoint_dir=ckpt ranks saves >/dev/null; mca restart --param btl=tcp ckpt", 0, "begins at 3\n")
}

func TestAnotherUserIsKeptOut(t *testing.T) {
	c := newSharedDir(t)
	c.does(owner, "mkdir -m 1777 ckpt", 0, "")
	j := begin(t, 2, c.as(owner, "exec mca run -n 2 --param checkpoint_dir=ckpt ranks count"))
	c.does(owner, "mca checkpoint ckpt", 0, "(?s).*snapshot 1 is durable.*")
	must(0, filepath.WalkDir(c.dir+"/ckpt", func(path string, entry fs.DirEntry, _ error) error {
		if mode := must(entry.Info()).Mode(); mode&0o077 != 0 && entry.Name() != "ckpt" {
			t.Errorf("%s has mode %v", path, mode)
		}
		return nil
	}))
	c.does(other, "mca ps", 0, "JOB.*\n")
	for _, command := range []string{"ps", "checkpoint --stop", "reconfigure --param btl=tcp", "migrate --off here"} {
		c.does(other, "mca "+command+" ckpt", 1, "mca: no running job of yours uses ckpt\n")
	}
	c.does(other, "mca restart ckpt", 1, "mca: .*no snapshot.*\n")

	// The other user copies the owner's request. The owner's later request shows that the job has seen it.
	id := strings.TrimSuffix(filepath.Base(must(filepath.Glob(c.dir + "/ckpt/*.contact"))[0]), ".contact")
	request := func(name, goal string) string {
		return fmt.Sprintf(`echo '{"Run":"%s","ID":"%s","%s":true}' >ckpt/draft%[2]s; chmod 644 ckpt/draft%[2]s; `+
			`mv ckpt/draft%[2]s ckpt/%[2]s.request`, id, name, goal)
	}
	c.does(other, request("a", "Stop")+"; mkfifo ckpt/b.request", 0, "")
	c.does(owner, request("c", "Snapshot"), 0, "")
	eventually(t, "the job answered its owner", func() bool {
		return must(filepath.Glob(c.dir+"/ckpt/c.reply")) != nil
	})
	j.stdin.Close()
	j.ends(0, "")
	must(os.Stat(c.dir + "/ckpt/a.request"))
}

func TestPlantedFilesAreNotFollowed(t *testing.T) {
	c := newSharedDir(t)
	c.does(owner, "mkdir -m 700 own; echo precious >own/file", 0, "")
	c.does(other, `mkdir links pipes folder done done/runs; ln -s own link
		for name in lock events.log; do ln -s ../own/file links/$name; mkfifo pipes/$name; done
		ln -s ../own folder/1; echo '"x" 0' >done/runs/1
		echo '{"programs":[{"argv":["ranks","saves"]}]}' >done/runs/1.finished`, 0, "")
	for _, dir := range []string{"links", "pipes", "done"} {
		c.does(owner, "mca run -n 2 --resume --param checkpoint_dir="+dir+" ranks saves", 0,
			"begins at 0\n(saved \\d\n){3}")
	}
	c.does(owner, "mca run -n 2 --param checkpoint_dir=folder ranks saves 2>/dev/null", 0,
		"begins at 0\n(failed \\d .*folder/1.*\n){3}")
	c.does(owner, "mca run -n 2 --param checkpoint_dir=link ranks saves", 2,
		"mca: .*/link is a link that another user made; .*\n")
	c.does(owner, "ls own; cat own/file", 0, "file\nprecious\n")

	c.does(other, "mkdir -p planted/mca", 0, "")
	c.does(owner, "XDG_RUNTIME_DIR=$PWD/planted mca run -n 2 ranks quiet; XDG_RUNTIME_DIR=$PWD/planted mca ps", 1,
		"mca: .*/planted/mca is not a private folder of yours; .*\n")
}

func TestForeignManifestIsNotObeyed(t *testing.T) {
	c := newSharedDir(t)
	const run = "mca run -n 2 -x THEIRS=1 --param btl=tcp --param checkpoint_dir=%s sh -c 'touch ran; " +
		"exec ranks saves' >/dev/null; rm -f ran %[1]s/runs/*.finished; "
	c.does(other, fmt.Sprintf(run+"chmod -R a+rX %[1]s; chmod a+w %[1]s %[1]s/runs", "theirs"), 0, "")
	c.does(owner, fmt.Sprintf(run+"chmod g+w %[1]s/*/manifest.json", "loose"), 0, "")
	for dir, why := range map[string]string{"theirs": "belongs to another user",
		"loose": "can be written by other users"} {
		why = "3/manifest.json " + why + " .*"
		c.does(owner, "mca restart "+dir, 1, "mca: "+dir+"/"+why+"its command line was not run.*\n")
		c.does(owner, "mca restart --snapshot 3 "+dir, 1, "mca: "+dir+"/"+why+"\n")
		c.does(owner, "mca run -n 2 --resume --param checkpoint_dir="+dir+" ranks saves", 1,
			"mca: cannot restart from .*"+why+"\n")
		c.does(owner, "mca snapshot verify "+dir, 0, "(snapshot \\d is good\n){2}")
		c.does(owner, "mca restart "+dir+` sh -c 'printf %s $THEIRS ""; exec ranks saves'; test ! -e ran`, 0,
			"mca: "+dir+"/"+why+"taking its data.*\nbegins at 3\n")
		c.does(owner, "mca restart --param store_dir_trust=true "+dir+"; rm ran", 0, "begins at 3\n")
	}
}

func TestUnreadableIsNotAbsent(t *testing.T) {
	c := newSharedDir(t)
	const resume = "mca run -n 1 --resume --param checkpoint_dir=ckpt ranks saves"
	c.does(owner, "mkdir ckpt; mkdir -m 0 ckpt/lost+found; "+resume, 0, "begins at 0\n(saved \\d\n){3}")
	for _, hide := range []string{"0 3", "400 3", "0 runs", "0 runs/1.finished", "0 3/manifest.json"} {
		script := "(cd ckpt; chmod " + hide + "); " + resume + "; status=$?; chmod -R u+rwX ckpt; exit $status"
		c.does(owner, script, 1, "mca: .*permission denied\n")
	}
	c.does(owner, resume, 0, ".*had finished.*\n")
}
