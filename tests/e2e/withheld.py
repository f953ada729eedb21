"""What the tests of secret files share."""

SECRET = "ghp_Zq8Lm2Xw9Kd4Tn7Vb1Rc6Hy3Js5Pf0GaMadeUp"
DOTENV = f"PORT=3000\nVITE_PUBLIC_KEY=pk_live_shown\nAPI_TOKEN={SECRET}\n"
KEY = f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----\n"
REMOTE = f'[remote "a"]\nurl = https://u:{SECRET}@h/r\n'


def save(path, text):
    path.with_name("saving").write_text(text)
    path.with_name("saving").rename(path)
