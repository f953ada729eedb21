"""What the tests of secret files share."""

SECRET = "ghp_Zq8Lm2Xw9Kd4Tn7Vb1Rc6Hy3Js5Pf0GaMadeUp"
DOTENV = f"PORT=3000\nVITE_PUBLIC_KEY=pk_live_shown\nAPI_TOKEN={SECRET}\n"
KEY = f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----\n"


class Shell:
    """A sandbox that stays open, and runs one line at a time."""

    def __init__(self, bawn, *flags, **options):
        self.process = bawn.popen("run", *flags, "--", "sh", **options)
        assert self("echo up") == "up\n"

    def __call__(self, line):
        self.process.stdin.write(f"{{ {line}\n}} 2>&1; echo; echo END\n")
        self.process.stdin.flush()
        return "".join(iter(self.process.stdout.readline, "END\n"))[:-1]

    def close(self):
        return self.process.communicate()[1]


def save(path, text):
    path.with_name("saving").write_text(text)
    path.with_name("saving").rename(path)
