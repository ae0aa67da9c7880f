//! Runs Maven and Gradle offline, with Debian's `junit4`, `junit5`, `libsurefire-java`,
//! `libmaven-compiler-plugin-java` and `libmaven-resources-plugin-java`.

use crate::support::Repo;
use crate::{CHECK, assert_contains, create_project, run_shell};

/// Options for a JVM that runs only briefly.
const JVM_OPTIONS: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";
const SOURCE_PATH: &str = "core/src/main/java/shop/Refunds.java";
const SOURCE: &str = "package shop;
public class Refunds {
    public static long refund(int price, int days) { return Math.round(price * (30 - days) / 30.0); }
}
";
const TEST_PATH: &str = "billing/src/test/java/billing/RefundsTest.java";
const TESTS: &str = r#"package billing;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static shop.Refunds.*;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@DisplayName("Refunds")
class RefundsTest {
    @Test
    @DisplayName("[spec:billing/4.2] Nothing is left at the end.")
    void isZeroAtTheEnd() { assertEquals(0, refund(1000, 30)); }

    @Nested
    @DisplayName("When rounding")
    class Rounding {
        @ParameterizedTest
        @Tag("spec:billing/4.2")
        @CsvSource({"0, 1000", "10, 667"})
        void roundsHalfUp(int days, long cents) { assertEquals(cents, refund(1000, days)); }
    }
}
"#;
const JUNIT4_TESTS: &str = "package billing;
public class LegacyTest {
    // spec:billing/4.2
    @org.junit.Test
    public void refundsEverything() { org.junit.Assert.assertEquals(1000, shop.Refunds.refund(1000, 0)); }
}
";
const JUNIT4_PATH: &str = "core/src/test/java/billing/LegacyTest.java";

/// Creates a build in which the module `billing` tests `core`. Its `wrapper` runs the shell command `program`.
fn create_build(wrapper: &str, program: &str, files: &[(&str, &str)]) -> Repo {
    let script = format!("#!/bin/sh\nexport JAVA_TOOL_OPTIONS='{JVM_OPTIONS}'\nexec {program} \"$@\"\n");
    let repo = create_project("", &[files, &[(wrapper, &script), (SOURCE_PATH, SOURCE), (TEST_PATH, TESTS)]].concat());
    run_shell(&repo, &format!("chmod +x {wrapper} && printf 'target\\nbuild\\n.gradle\\n' > .gitignore"));
    repo.commit_all("Add the build");
    repo
}

/// Asserts that `command` reports `test_count` passing tests in `report_glob`, that one test regresses when refunds are
/// rounded down, and that a rename only makes the tests obsolete.
#[track_caller]
fn assert_test_runs(repo: &Repo, command: &str, report_glob: &str, test_count: usize) {
    run_shell(repo, command);
    let report = repo.run_specgate(&format!("{CHECK} --no-regression --test-results {report_glob}")).assert_success();
    assert_contains(&report, &format!("Test results: {test_count} of {test_count} tagged tests"));

    repo.write_file(TEST_PATH, format!("{TESTS}\n"));
    repo.write_file(SOURCE_PATH, SOURCE.replace("Math.round", "(long) Math.floor"));
    let report = repo.run_specgate(CHECK).assert_exit_code(1);
    assert_contains(&report, "violation regression billing/4.2");
    assert_contains(&report, "expected: <667> but was: <666>");
    assert_contains(&report, &format!("{} of base's {test_count} tagged tests passed", test_count - 1));

    repo.write_file(SOURCE_PATH, SOURCE.replace("refund(", "prorate("));
    repo.write_file(TEST_PATH, TESTS.replace("refund(", "prorate("));
    run_shell(repo, &format!("[ ! -e {JUNIT4_PATH} ] || sed -i 's/refund(/prorate(/' {JUNIT4_PATH}"));
    let report = repo.run_specgate(CHECK).assert_success();
    assert_contains(&report, "notice regression billing/4.2");
    assert_contains(&report, "cannot find symbol");
}

fn format_pom(artifact: &str, content: &str) -> String {
    let parent = "<groupId>shop</groupId><version>1</version>";
    let parent = if artifact == "shop" {
        parent.into()
    } else {
        format!("<parent><artifactId>shop</artifactId>{parent}</parent>")
    };
    format!(
        "<project><modelVersion>4.0.0</modelVersion>{parent}<artifactId>{artifact}</artifactId>{content}</project>\n"
    )
}

fn format_dependencies(coordinates: &[[&str; 3]]) -> String {
    let elements = coordinates.iter().map(|[group, artifact, version]| {
        format!("<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version></dependency>")
    });
    format!("<dependencies>{}</dependencies>", String::from_iter(elements))
}

#[test]
#[ignore = "needs Maven and Debian's Java packages"]
fn maven_with_a_wrapper_and_modules() {
    let plugins = ["compiler", "resources", "surefire"].map(|name| {
        // Maven's default versions are not all installed.
        let directory = format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin");
        let versions = std::fs::read_dir(directory).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
        let version = versions.max_by_key(|it| Vec::from_iter(it.split('.').map(|it| it.parse::<u32>().ok()))).unwrap();
        format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>")
    });
    let root = format!(
        "<packaging>pom</packaging><modules><module>core</module><module>billing</module></modules>\
         <properties><maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>\
         </properties><build><plugins>{}</plugins></build>",
        plugins.concat()
    );
    let billing = format_dependencies(&[
        ["shop", "core", "1"],
        ["org.junit.jupiter", "junit-jupiter-engine", "debian"],
        ["org.junit.jupiter", "junit-jupiter-params", "debian"],
    ]);
    let repo = create_build(
        "mvnw",
        "mvn --offline -Dmaven.repo.local=/usr/share/maven-repo",
        &[
            ("pom.xml", &format_pom("shop", &root)),
            ("core/pom.xml", &format_pom("core", &format_dependencies(&[["junit", "junit", "4.x"]]))),
            ("billing/pom.xml", &format_pom("billing", &billing)),
            (JUNIT4_PATH, JUNIT4_TESTS),
        ],
    );
    assert_test_runs(&repo, "./mvnw -q test", "*/target/surefire-reports/*.xml", 3);
}

#[test]
#[ignore = "needs Gradle and Debian's Java packages"]
fn gradle_with_a_wrapper_projects_and_a_build_cache() {
    let script = "plugins { id 'java' }
dependencies {
    implementation project(':core')
    testImplementation fileTree('/usr/share/java') {
        include 'junit-jupiter-api.jar', 'junit-jupiter-engine.jar', 'junit-jupiter-params.jar', 'opentest4j.jar'
        include 'junit-platform-commons.jar', 'junit-platform-engine.jar', 'junit-platform-launcher.jar'
        include 'apiguardian-api.jar', 'univocity-parsers.jar'
    }
}
test { useJUnitPlatform() }
";
    let home = tempfile::tempdir().unwrap();
    let repo = create_build(
        "gradlew",
        &format!("gradle --offline --gradle-user-home {}", home.path().display()),
        &[
            ("settings.gradle", "rootProject.name = 'shop'\ninclude 'core', 'billing'\n"),
            ("gradle.properties", "org.gradle.caching=true\n"),
            ("core/build.gradle", "plugins { id 'java' }\n"),
            ("billing/build.gradle", script),
        ],
    );
    assert_test_runs(&repo, "./gradlew --no-daemon -q test", "*/build/test-results/test/*.xml", 2);
}
