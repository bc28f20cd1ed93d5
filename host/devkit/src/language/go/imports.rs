//! Finds what Go would compile and the sandbox could not run, and says what to do instead.
//!
//! Only the author's own files are judged: a dependency often imports more than it uses.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::{disk, text};

/// Makes `go list` print each package that goes into the module and, for the author's own, its
/// folder and files. A file that needs cgo is among the ignored ones.
pub const LIST_ARGUMENTS: [&str; 5] = [
    "-e",
    "-deps",
    "-f",
    "{{.ImportPath}}{{if and .Module .Module.Main}}\t{{.Dir}}\
     {{range .GoFiles}}\t{{.}}{{end}}{{range .IgnoredGoFiles}}\t{{.}}{{end}}{{end}}",
    ".",
];

const NO_PROGRAMS: &str = "a plugin has no processes, signals or users: do the work in Go, or plan a Job";
const NO_SOCKETS: &str = "a plugin has no sockets: declare an endpoint, and call it with snapshot.Fetch";
const NO_CLIENT: &str =
    "a plugin has no Kubernetes client: read with tholepin.Get and tholepin.List, and write through the plan";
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

/// Packages that are of use without a network, and the starts of their names that are not.
const UNUSABLE_NAMES: [(&str, &[&str]); 2] = [
    ("net", &["Dial", "Listen", "Lookup"]),
    ("net/http", &["Client{", "DefaultClient", "Get(", "Head(", "ListenAndServe", "Post(", "PostForm("]),
];

/// Fails with every place that cannot work. Otherwise gives advice on what merely works badly.
pub fn review(dir: &Path, listing: &str) -> Result<Vec<String>> {
    let (mut problems, mut advice) = (Vec::new(), Vec::new());
    for line in listing.lines() {
        let mut columns = line.split('\t');
        if columns.next() == Some("k8s.io/apimachinery/pkg/runtime") {
            advice.push(
                "k8s.io/api and k8s.io/apimachinery make the module several times larger, and are initialised \
                 on every call: the same types are under tholepin.dev/sdk/k8s"
                    .to_owned(),
            );
        }
        let folder = Path::new(columns.next().unwrap_or_default());
        for name in columns.filter(|name| !name.ends_with("_test.go")) {
            let file = folder.join(name);
            let shown = file.strip_prefix(dir).unwrap_or(&file).display();
            let source = text::decode(&disk::read(&file)?).into_owned();
            if !is_for_another_system(name, &source) {
                problems.extend(
                    unusable(&source).into_iter().map(|(line, why)| format!("{shown}:{line}: {why}")),
                );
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

/// The lines of a file that cannot work, counted from 1, and why.
fn unusable(source: &str) -> Vec<(usize, String)> {
    let (mut found, mut watched, mut in_imports) = (Vec::new(), Vec::new(), false);
    for (number, (code, literal)) in (1..).zip(without_text(source)) {
        let code = code.trim();
        in_imports |= code.strip_prefix("import").is_some_and(|rest| rest.trim_start().starts_with('('));
        if let Some(path) = literal.filter(|_| in_imports || code.split_whitespace().next() == Some("import"))
        {
            if let Some((_, why)) = UNUSABLE_PACKAGES.iter().find(|(package, _)| *package == path) {
                found.push((number, format!("{path:?} cannot work in the sandbox, since {why}")));
            }
            if let Some((package, names)) = UNUSABLE_NAMES.iter().find(|(package, _)| *package == path) {
                let alias = code.trim_start_matches("import").trim_matches([' ', '\t', '(', ')']);
                let alias = if alias.is_empty() { package.trim_start_matches("net/") } else { alias };
                watched.extend(names.iter().map(|name| format!("{alias}.{name}")));
            }
        }
        in_imports &= !code.contains(')');
        let starts_a_name =
            |at: usize| !code[..at].ends_with(|c: char| c.is_alphanumeric() || "_.".contains(c));
        if let Some(name) =
            watched.iter().find(|name| code.match_indices(*name).any(|(at, _)| starts_a_name(at)))
        {
            let name = name.trim_end_matches(['(', '{']);
            found.push((number, format!("{name} cannot work in the sandbox, since {NO_SOCKETS}")));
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
        let subject = |(line, why): (usize, String)| format!("{line} {}", why.split(' ').next().unwrap());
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
    fn harmless_uses_and_mere_mentions_pass() {
        let source = "package main\nimport (\n\t\"net\"\n\t\"net/http\"\n\t// \"os/exec\"\n)\n\
            var a = []any{\n\"os/exec\", '\"', http.StatusOK, net.ParseIP, subnet.Lookup, x.net.Dial}\n\
            /* http.Get(\n */ const b = `\nimport \"os/exec\"\nnet.Dial(`\n";

        assert_eq!(subjects(source), [""; 0]);
    }
}
