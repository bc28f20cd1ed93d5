//! Finds what Go would compile and the sandbox could not run, and says what to do instead.
//!
//! Only the author's own files can fail a build: a dependency often imports more than it uses. The files of a
//! controller-runtime project that a plugin imports get warnings.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::{disk, text};

/// Makes `go list` print each package that goes into the module. For those of the author's module and of its
/// direct requirements, it adds which it is, the folder and the files. A file that needs cgo is among the ignored ones.
pub const LIST_ARGUMENTS: [&str; 5] = [
    "-e",
    "-deps",
    "-f",
    "{{.ImportPath}}{{if .Module}}{{if not .Module.Indirect}}\t{{.Module.Main}}\t{{.Dir}}\
     {{range .GoFiles}}\t{{.}}{{end}}{{range .IgnoredGoFiles}}\t{{.}}{{end}}{{end}}{{end}}",
    ".",
];

const NO_PROGRAMS: &str = "a plugin has no processes, signals or users: do the work in Go, or plan a Job";
const NO_SOCKETS: &str = "a plugin has no sockets: declare an endpoint, and call it with snapshot.Fetch";
const NO_CLIENT: &str =
    "a plugin has no Kubernetes client: read with tholepin.Get and tholepin.List, and write through the plan";
const NO_FILES: &str = "a plugin has no files or environment: use go:embed, or the plugin's config";
const NO_BACKGROUND: &str =
    "a goroutine is stopped when its call returns: wait for it, or requeue the object";
const NO_CHANNELS: &str = "nothing runs between a plugin's calls: watch a kind, or poll with RequeueAfter";
const OWN_TRANSPORT: &str =
    "a plugin has no sockets: set Endpoint in its controllerruntime.Plugin, and use http.DefaultTransport";
const NO_NATIVE_CODE: &str = "a plugin cannot load native code: use a package in pure Go";

const UNUSABLE_PACKAGES: [(&str, &str); 13] = [
    ("C", NO_NATIVE_CODE),
    ("plugin", NO_NATIVE_CODE),
    ("os/exec", NO_PROGRAMS),
    ("os/signal", NO_PROGRAMS),
    ("os/user", NO_PROGRAMS),
    ("log/syslog", NO_SOCKETS),
    ("net/rpc", NO_SOCKETS),
    ("net/smtp", NO_SOCKETS),
    ("k8s.io/client-go/dynamic", NO_CLIENT),
    ("k8s.io/client-go/kubernetes", NO_CLIENT),
    ("k8s.io/client-go/rest", NO_CLIENT),
    ("sigs.k8s.io/controller-runtime/pkg/client", NO_CLIENT),
    ("sigs.k8s.io/controller-runtime/pkg/manager", NO_CLIENT),
];

/// Packages that are of use in the sandbox, the starts of their names that are not, and why.
const UNUSABLE_NAMES: [(&str, &[&str], &str); 5] = [
    ("net", &["Dial", "Listen", "Lookup"], NO_SOCKETS),
    ("net/http", &["ListenAndServe"], NO_SOCKETS),
    ("net/http", &["Client{", "DefaultClient", "Get(", "Head(", "Post(", "PostForm("], OWN_TRANSPORT),
    (
        "os",
        &[
            "Create(",
            "CreateTemp",
            "Getenv",
            "LookupEnv",
            "Mkdir",
            "Open(",
            "OpenFile",
            "ReadDir",
            "ReadFile",
            "Stat(",
            "WriteFile",
        ],
        NO_FILES,
    ),
    ("sigs.k8s.io/controller-runtime/pkg/source", &["Channel", "TypedChannel"], NO_CHANNELS),
];

const WRAPPER: &str = "tholepin.dev/sdk/controllerruntime";
/// The modules that every such plugin requires, whose use of the system the SDK takes care of.
const LIBRARIES: [&str; 3] = ["k8s.io/", "sigs.k8s.io/controller-runtime", "tholepin.dev/sdk"];

/// A line that cannot work.
struct Finding {
    /// Counted from 1.
    line: usize,
    subject: String,
    why: &'static str,
}

/// Fails with every place that cannot work. Otherwise gives advice on what merely works badly.
pub fn review(dir: &Path, listing: &str) -> Result<Vec<String>> {
    let (mut problems, mut advice) = (Vec::new(), Vec::new());
    let wraps = listing.lines().any(|line| line.split('\t').next() == Some(WRAPPER));
    for line in listing.lines() {
        let mut columns = line.split('\t');
        let (package, is_own) = (columns.next().unwrap_or_default(), columns.next() == Some("true"));
        if package == "k8s.io/apimachinery/pkg/runtime" && !wraps {
            advice.push(
                "k8s.io/api and k8s.io/apimachinery make the module several times larger: the same types are \
                 under tholepin.dev/sdk/k8s"
                    .to_owned(),
            );
        }
        if !is_own && (!wraps || LIBRARIES.iter().any(|library| package.starts_with(library))) {
            continue;
        }
        let folder = Path::new(columns.next().unwrap_or_default());
        for name in columns.filter(|name| !name.ends_with("_test.go")) {
            let file = folder.join(name);
            let shown = file.strip_prefix(dir).map_or_else(|_| Path::new(package).join(name), Path::to_owned);
            let source = text::decode(&disk::read(&file)?).into_owned();
            if is_for_another_system(name, &source) {
                continue;
            }
            for Finding { line, subject, why } in unusable(&source) {
                let why = if why == OWN_TRANSPORT && !wraps { NO_SOCKETS } else { why };
                let text =
                    format!("{}:{line}: {subject} cannot work in the sandbox, since {why}", shown.display());
                match why {
                    NO_CLIENT if wraps => {}
                    // Such code may work all the same.
                    NO_BACKGROUND => advice.push(format!("{}:{line}: {why}", shown.display())),
                    NO_FILES | OWN_TRANSPORT => advice.push(text),
                    _ if is_own => problems.push(text),
                    _ => advice.push(text),
                }
            }
        }
    }
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(advice)
}

/// Advice for a failed compile, if its cause is a package that needs a real operating system.
pub fn explain(compiler_output: &str) -> Option<&'static str> {
    let signs = ["build constraints exclude all Go files", "undefined: syscall.", "undefined: unix."];
    signs.iter().any(|sign| compiler_output.contains(sign)).then_some(
        "That package needs cgo or an operating system, and a plugin is built for GOOS=wasip1: \
         use one in pure Go. `go mod why PACKAGE` shows what imports it.",
    )
}

/// Errs towards yes, so that no working plugin is refused.
fn is_for_another_system(name: &str, source: &str) -> bool {
    let systems = ["_linux", "_darwin", "_windows", "_freebsd", "_js", "_amd64", "_arm64"];
    source.contains("//go:build") || systems.iter().any(|end| name.trim_end_matches(".go").ends_with(end))
}

/// The lines of a file that cannot work.
fn unusable(source: &str) -> Vec<Finding> {
    let (mut found, mut watched, mut in_imports) = (Vec::new(), Vec::new(), false);
    for (line, (code, literal)) in (1..).zip(without_text(source)) {
        let code = code.trim();
        in_imports |= code.strip_prefix("import").is_some_and(|rest| rest.trim_start().starts_with('('));
        if let Some(path) = literal.filter(|_| in_imports || code.split_whitespace().next() == Some("import"))
        {
            if let Some((_, why)) = UNUSABLE_PACKAGES.iter().find(|(package, _)| *package == path) {
                found.push(Finding { line, subject: format!("{path:?}"), why });
            }
            for (package, names, why) in UNUSABLE_NAMES.iter().filter(|(package, ..)| *package == path) {
                let alias = code.trim_start_matches("import").trim_matches([' ', '\t', '(', ')']);
                let alias =
                    if alias.is_empty() { package.rsplit('/').next().unwrap_or(package) } else { alias };
                watched.extend(names.iter().map(|name| (format!("{alias}.{name}"), *why)));
            }
        }
        in_imports &= !code.contains(')');
        let starts_a_name =
            |at: usize| !code[..at].ends_with(|c: char| c.is_alphanumeric() || "_.".contains(c));
        if let Some((name, why)) =
            watched.iter().find(|(name, _)| code.match_indices(name).any(|(at, _)| starts_a_name(at)))
        {
            found.push(Finding { line, subject: name.trim_end_matches(['(', '{']).to_owned(), why });
        }
        if code.starts_with("go ") {
            found.push(Finding { line, subject: "go".into(), why: NO_BACKGROUND });
        }
    }
    found
}

/// Each line's code without comments and literals, and the first string that ends on it.
fn without_text(source: &str) -> Vec<(String, Option<String>)> {
    const DELIMITERS: [(&str, &str); 5] = [("//", "\n"), ("/*", "*/"), ("\"", "\""), ("`", "`"), ("'", "'")];
    let mut lines = vec![(String::new(), None)];
    let (mut closer, mut text, mut rest) = (None, String::new(), source);
    while let Some(next) = rest.chars().next() {
        let (code, literal) = lines.last_mut().expect("there is always a line");
        let mut step = next.len_utf8();
        match closer {
            None => match DELIMITERS.iter().find(|(opener, _)| rest.starts_with(opener)) {
                Some((opener, end)) => (closer, step, text) = (Some(*end), opener.len(), String::new()),
                None => code.push(next),
            },
            Some(end) if rest.starts_with(end) => {
                if end == "\"" {
                    literal.get_or_insert_with(|| text.clone());
                }
                (closer, step) = (None, end.len());
            }
            Some("\"" | "'") if next == '\\' && rest[1..].starts_with(['\\', '"', '\'']) => step = 2,
            Some(_) => text.push(next),
        }
        if next == '\n' {
            lines.push((String::new(), None));
        }
        rest = &rest[step..];
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subjects(source: &str) -> Vec<String> {
        let subject = |found: Finding| format!("{} {}", found.line, found.subject);
        unusable(source).into_iter().map(subject).collect()
    }

    #[test]
    fn imports_and_calls_that_need_a_system_are_found() {
        let source = "package main\r\nimport \"C\"\r\nimport (\r\n\t\"net\"\r\n\tweb \"net/http\" // (why)\r\n\
            \t_ \"k8s.io/client-go/kubernetes\"\r\n)\r\nvar a, _ = web.Get(\"\\\"\")\r\nvar b = net.Dialer{}\r\n";

        assert_eq!(
            subjects(source),
            ["2 \"C\"", "6 \"k8s.io/client-go/kubernetes\"", "8 web.Get", "9 net.Dial"]
        );
    }

    #[test]
    fn an_imported_project_gets_warnings_and_only_a_wrapper_may_use_a_client() {
        let folder = tempfile::tempdir().unwrap();
        let source = "package a\nimport (\n\"os\"\n\"os/exec\"\n\"sigs.k8s.io/controller-runtime/pkg/client\"\n\
            \"sigs.k8s.io/controller-runtime/pkg/source\"\n)\nfunc f() {\n\tgo f()\n\tos.ReadFile(a)\n\tsource.Channel(c)\n}";
        disk::write(&folder.path().join("a.go"), source).unwrap();
        let listing = |is_own: bool| format!("a.io/a\t{is_own}\t{}\ta.go\n", folder.path().display());

        let advice = review(Path::new("/plugin"), &format!("{WRAPPER}\n{}", listing(false))).unwrap();

        let starts = ["4: \"os/exec\"", "9: a goroutine", "10: os.ReadFile", "11: source.Channel"];
        assert_eq!(advice.len(), starts.len(), "{advice:?}");
        assert!(advice.iter().zip(starts).all(|(it, start)| it.starts_with(&format!("a.io/a/a.go:{start}"))));
        assert_eq!(review(folder.path(), &listing(false)).unwrap(), [""; 0]);
        assert!(review(folder.path(), &listing(true)).unwrap_err().to_string().contains("a.go:5: \"sigs"));
    }

    #[test]
    fn harmless_uses_and_mere_mentions_pass() {
        let source = "package main\nimport (\n\t\"net\"\n\t\"net/http\"\n\t// \"os/exec\"\n)\n\
            var a = []any{\n\"os/exec\", '\"', http.StatusOK, net.ParseIP, subnet.Lookup, x.net.Dial}\n\
            /* http.Get(\n */ const b = `\nimport \"os/exec\"\nnet.Dial(`\n";

        assert_eq!(subjects(source), [""; 0]);
    }
}
