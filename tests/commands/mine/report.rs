//! report.html in a browser.

use serde_json::json;

use super::sketch;
use crate::support::*;

#[test]
fn the_report_draws_the_similarities_and_shows_names_as_text() {
    let w = Workspace::new();
    let name = "<img src=x onerror=alert(1)>\"'&amp;";
    let function = "</script><b>bold";
    w.write(
        format!("events/{name}.csv"),
        format!("function,flag\n{function},E\n{function},X\n"),
    );
    sketch(&w, "kept", "a)b)");
    sketch(&w, "twin", "a)b)a)b)");
    w.shell("mine events").succeeds();
    let seen = w.browse("mined/report.html").eval(
        "const canvas = document.getElementById('heat-map');
         const red = (x, y) => canvas.getContext('2d').getImageData(x, y, 1, 1).data[0];
         const box = canvas.getBoundingClientRect();
         canvas.dispatchEvent(new PointerEvent('pointermove', { clientX: box.left + 1, clientY: box.bottom - 1 }));
         const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
         return {
           twinsAreAsDarkAsTheDiagonal: red(0, 1) === red(0, 0), strangersAreLighter: red(0, 2) > red(0, 0),
           pair: texts('#heat-pair')[0], kept: texts('#kept td.code'), patterns: texts('#patterns td.code'),
           points: document.getElementById('kept-curve').points.length,
         };",
    );
    let expected = json!({
        "twinsAreAsDarkAsTheDiagonal": true, "strangersAreLighter": true,
        "pair": format!("Similarity 0.000: {name} (kept) and kept (kept)"),
        "kept": ["kept", name], "patterns": ["a", "b", function], "points": 2,
    });
    assert_eq!(seen, expected);
}

#[test]
fn with_10_000_runs_the_report_stays_small_and_finds_a_dropped_run() {
    let w = Workspace::new();
    for run in 0..10_000 {
        let letters = ('a'..='l')
            .enumerate()
            .filter(|(bit, _)| (run % 4000) >> bit & 1 == 1);
        let calls: String = letters.flat_map(|(_, letter)| [letter, ')']).collect();
        sketch(&w, &format!("run{run:04}"), &format!("M{calls})"));
    }
    assert_eq!(
        w.shell("mine events --threshold 1").succeeds().rows().len(),
        4000
    );
    assert!(w.read("mined/report.html").len() < 3_000_000);
    let seen = w.browse("mined/report.html").eval(
        "const list = document.querySelector('#kept .list');
         const count = () => list.querySelector('.count').textContent;
         const first = count();
         list.querySelector('button').click();
         const second = count();
         list.querySelector('input').value = 'RUN9234';
         list.querySelector('input').dispatchEvent(new Event('input'));
         return [first, second, count(), list.querySelector('td.code').textContent,
                 list.querySelector('details[open]').innerText.match(/run\\d+/g)];",
    );
    assert_eq!(
        seen,
        json!([
            "500 of 4000 shown",
            "2000 of 4000 shown",
            "1 of 1 shown",
            "run1234",
            ["run9234"]
        ])
    );
}

#[test]
fn a_dropped_run_is_explained_as_by_explain_and_the_source_shows_what_is_lost() {
    let w = Workspace::new();
    let source = "#include <stdio.h>\nvoid unused(void) {}\nint main(void) { int c = getchar();\n\
                  if (c == 'a') puts(\"a\");\nif (c == 'b') puts(\"b\");\n}\n";
    w.write("ab.c", source);
    let script = "cc -g ab.c; for c in a b; do printf $c | trace --name \"$c &#\" ./a.out; done
                  mine traces --preserve functions --pin 'a &#'";
    w.shell(script).succeeds();
    let explain = "mine traces --preserve functions --pin 'a &#' --explain 'b &#'";
    let explained = w.shell(explain).succeeds().stdout;
    let lines = explained.lines().map(str::trim);
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("Decided"));

    let mut page = w.browse("mined/report.html");
    page.click("#kept summary", "1 run");
    assert_eq!(page.text("#kept td:last-child li"), "b &#, similarity 1.00");
    page.click("#kept a", "b &#");
    assert_eq!(page.texts("#why p, #why li"), Vec::from_iter(lines));
    assert!(page.text("#why").contains("Lost with it"));

    assert_eq!(page.texts("[data-line='4'] button"), ["◆ true", "▲ false"]);
    assert_eq!(page.texts("[data-line='5'] button"), ["▲ true", "◆ false"]);
    page.click("[data-line='4'] [data-standing=sole]", "");
    page.click("#detail .runs a", "a &#");
    assert!(page.commands()[0].succeeds().stdout.contains("main"));
    page.click("#never-entered a", "ab.c:2");
    assert!(page.text(".row.chosen").contains("void unused"));
    page.assert_fits_a_phone();
}

#[test]
fn the_instances_of_a_template_share_their_marks() {
    let w = Workspace::new();
    let source = "template <class T> int sign(T x) {\nif (x < 0) return -1;\nreturn 1; }\n\
                  int main(int n, char **) { return sign(n) + sign(-1.5 * n); }\n";
    w.write("sign.cc", source);
    w.shell("g++ -g sign.cc; trace ./a.out; mine traces")
        .succeeds();
    let mut page = w.browse("mined/report.html");
    assert_eq!(
        page.texts("#listing button"),
        ["◆ call", "◆ true", "◆ false", "◆ call"]
    );
}
