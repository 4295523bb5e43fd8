//! These tables describe everyday programs, in the notation of `options`. A read-only program's
//! list may hold an option only if it writes, runs and reads nothing that the list hides.

use Operands::*;
use Safety::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Safety {
    /// No option makes the program write or run anything.
    Harmless,
    /// The program is read-only with the listed options, but it has others.
    Guarded,
    /// The program is never read-only, and is listed only for its paths.
    Untrusted,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operands {
    Text,
    Reads,
    Trees,
    Lists,
    Writes,
    /// The first is a pattern or script, unless `-e` or `-f` gives one. The rest are files to read.
    Filter,
}

#[rustfmt::skip]
pub const PROGRAMS: &[(&str, Safety, Operands, &str)] = &[
    ("ls", Harmless, Lists, "-1AaBCcdFfGghiklmnopQqRrSstUuvXx all almost-all color classify \
        directory full-time group-directories-first human-readable recursive reverse sort= \
        time-style="),
    ("cat", Harmless, Reads, "-AbEensTtuv number show-all"),
    ("head", Harmless, Reads, "-0123456789qvz -cn= bytes= lines= quiet"),
    ("tail", Harmless, Reads, "-0123456789Ffqvz -cn= bytes= lines= quiet"),
    ("cut", Harmless, Reads, "-nsz -bcdf= characters= complement delimiter= fields="),
    ("nl", Harmless, Reads, "-p -binsvw="),
    ("tac rev", Harmless, Reads, ""),
    ("paste", Harmless, Reads, "-sz -d="),
    ("comm", Harmless, Reads, "-123"),
    ("od", Harmless, Reads, "-abcdovx -AjNt="),
    ("cmp", Harmless, Reads, "-bls -in= quiet silent"),
    ("stat", Harmless, Lists, "-Lt -c= format= printf="),
    ("realpath readlink", Harmless, Lists, "-efmnqsz"),
    ("tr", Harmless, Text, "-Ccdst"),
    ("basename dirname", Harmless, Text, "-az -s="),
    ("seq", Harmless, Text, "-0123456789w -fs="),
    ("pwd", Harmless, Text, "-LP"),
    ("which type", Harmless, Text, "-a"),
    ("uname", Harmless, Text, "-aimnoprsv"),
    ("id", Harmless, Text, "-Ggnru"),
    ("whoami nproc sleep", Harmless, Text, ""),
    ("wc", Guarded, Reads, "-cLlmw bytes chars lines words"),
    ("md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum cksum", Guarded, Reads, "-bt tag"),
    ("file", Guarded, Reads, "-bhiL brief mime mime-encoding mime-type"),
    ("du", Guarded, Lists, "-abchkmsx -d= apparent-size exclude= max-depth= summarize"),
    ("date", Guarded, Text, "-IRu -d= -r< date= iso-8601 rfc-3339= utc"),
    ("sort", Guarded, Reads, "-bCcdfghiMnRrsuVz -kt= -o> key= numeric-sort output> reverse unique"),
    ("uniq", Guarded, Reads, "-cDdiuz -fsw= count repeated unique"),
    // `-r` is missing because it follows links.
    ("diff", Guarded, Trees, "-aBbciNpqrstuwy -CIUWx= brief color exclude= recursive side-by-side unified"),
    ("sed", Guarded, Filter, "-Enrsuz -e= -f< expression= file< quiet regexp-extended silent"),
    ("grep egrep fgrep", Guarded, Filter, "-0123456789abcEFGHhIiLlnoPqRrsvwxZz -ABCem= -f< \
        after-context= before-context= binary-files= color colour context= count exclude= \
        exclude-dir= extended-regexp file< files-with-matches files-without-match fixed-strings \
        ignore-case include= invert-match line-buffered line-number max-count= no-filename null \
        only-matching quiet recursive regexp= with-filename word-regexp"),
    ("rg", Guarded, Filter, "-.0abcFHIilNnoPpqSsUuvwx -ABCdeEgjMmrTt= -f< after-context= \
        before-context= case-sensitive color= column context= count count-matches file< files \
        files-with-matches files-without-match fixed-strings glob= heading hidden iglob= \
        ignore-case invert-match json line-number max-columns= max-count= max-depth= multiline \
        no-filename no-heading no-ignore no-messages null only-matching pcre2 quiet regexp= \
        replace= smart-case sort= stats type= type-not= vimgrep with-filename word-regexp"),
    ("awk gawk mawk", Guarded, Filter, "-Fv= -f<"),
    ("jq", Guarded, Filter, "-acejMnrRSs -f< arg= argjson= compact-output indent= raw-output slurp \
        sort-keys tab"),
    ("base64 zcat", Guarded, Reads, "-d -w= decode"),
    ("hexdump strings", Guarded, Reads, "-aC -ns="),
    ("column fold expand", Guarded, Reads, "-t -sw="),
    ("xxd", Guarded, Reads, "-p -cgls="),
    ("tree", Guarded, Lists, "-adfFhis -ILP= charset= dirsfirst gitignore noreport prune"),
    ("df free uptime", Guarded, Text, "-ghikmT"),
    ("arch expr getconf groups locale lscpu printenv hostname", Guarded, Text, ""),
    ("less more source .", Untrusted, Reads, ""),
    ("tee rm rmdir unlink shred chmod chown", Untrusted, Writes, ""),
    ("touch mkdir truncate", Untrusted, Writes, "-dt= -r< mode= size="),
    ("cp mv ln install", Untrusted, Trees, "-t> target-directory>"),
    ("tar", Guarded, Trees, "-jJtvz -Cf= -TX< directory= exclude= file= list"),
    ("unzip", Guarded, Reads, "-l"),
];

/// These only print their version when that is all that they are asked. Cargo, Go and Yarn are
/// missing, since a project can make them fetch or run another version of themselves.
pub const VERSIONED: &str = "bash cc clang cmake curl docker g++ gcc java jq make node npm perl php \
    pip pip3 python python3 rg ruby";

/// `git log`, `diff` and `show` share these options.
const GIT_HISTORY: &str = "-0123456789bCiMpRsUuwz -GnS= abbrev abbrev-commit after= all \
    author= before= branches cached check color date= decorate diff-filter= exit-code \
    find-renames first-parent follow format graph grep= ignore-all-space left-right max-count= \
    merges name-only name-status no-color no-decorate no-ext-diff no-merges no-patch no-renames \
    no-textconv numstat oneline patch pretty quiet reverse shortstat since= skip= staged stat \
    summary tags unified until= word-diff";

#[rustfmt::skip]
pub const GIT: &[(&str, &str)] = &[
    ("log diff show", GIT_HISTORY),
    ("status", "-bsuz branch ignored porcelain short untracked-files"),
    ("blame", "-CelMpstw -L= date= line-porcelain porcelain"),
    ("grep", "-0123456789cEFHhIiLlnoPqvw -ABCe= cached count ignore-case line-number name-only"),
    ("ls-files", "-cdimostuz cached deleted exclude-standard full-name ignored modified others"),
    ("ls-tree", "-dlrtz name-only"),
    ("rev-parse", "-q abbrev-ref git-dir is-inside-work-tree short show-prefix show-toplevel verify"),
    ("rev-list merge-base", "-n= all count is-ancestor left-right max-count="),
    ("branch", "-alrv all contains= format= list merged= no-color no-merged= remotes show-current \
        sort= verbose"),
    ("tag", "-l contains= list sort="),
    ("remote", "-v verbose"),
    ("stash reflog worktree", GIT_HISTORY),
    ("config", "get"),
    ("symbolic-ref", "-q short"),
    ("cat-file", "-epst"),
    ("shortlog", "-0123456789ens all no-merges since="),
    ("describe", "abbrev always long tags"),
    ("diff-tree", "-r name-only name-status no-commit-id stat"),
    ("check-ignore cherry count-objects name-rev show-ref", "-Hqv heads tags"),
    ("for-each-ref", "count= format= sort="),
];

/// These tests and actions of `find` only look. Those in `FIND_VALUED` take a value.
pub const FIND_PLAIN: &str = "( ) ! , -P -a -and -depth -empty -executable -false -ls -mount -not \
    -o -or -print -print0 -prune -quit -readable -true -writable -xdev";
pub const FIND_VALUED: &str = "-amin -atime -cmin -ctime -group -iname -ipath -iregex -links \
    -lname -maxdepth -mindepth -mmin -mtime -name -newer -newermt -path -perm -printf -regex \
    -regextype -size -type -user -wholename";

/// These programs start the command that follows their options.
pub const WRAPPERS: &[(&str, &str)] = &[
    ("env", "-i -Cu= chdir= ignore-environment unset="),
    ("xargs", "-0rtx -dEILnPs= -a< delimiter= max-args= max-procs= no-run-if-empty null"),
    ("time", "-p"),
    ("nice", "-0123456789 -n="),
    ("timeout", "-v -ks= foreground kill-after= preserve-status signal="),
    ("stdbuf", "-eio="),
    ("command", "-pVv"),
    ("builtin busybox exec nohup", ""),
    ("sudo doas", "-EHn -gu="),
];

/// These also start a command, somewhere among their arguments. Deny rules look for it there.
pub const LAUNCHERS: &str = "setsid ionice chrt taskset prlimit flock watch strace ltrace unbuffer \
    script su runuser setpriv chroot nsenter unshare fakeroot parallel xvfb-run chronic valgrind \
    perf systemd-run tmux screen pkexec sg ssh npx pnpm yarn npm bunx uv uvx poetry pipenv bundle \
    conda python python3 direnv dotenv mise";

/// These builtins evaluate text, or change how later commands are read or found.
pub const EVALUATORS: &str = ". alias bind compgen complete declare enable eval fc getopts hash \
    history in jobs let local mapfile popd pushd readarray readonly shopt source trap typeset";

pub const HARMLESS_VARIABLES: &str =
    "CI CARGO_TERM_COLOR COLUMNS FORCE_COLOR NO_COLOR RUST_BACKTRACE RUST_LOG TZ";
