from tests.support import Api, decline, eventually


def test_a_running_server_notices_silence_and_follows_new_settings(api, start, token):
    api.device("a")
    assert api.feed("a", decline(20))["status"] == "ok"
    with start(background_interval_s=0.1, varistor_silent_after_hours=1e-4, alpha_end_of_life=46) as server:
        running = Api(server.client(token))
        eventually(lambda: {each["cause"] for each in running.alerts()} == {"life", "silent"})
        assert running.get("devices/a/forecast")["status"] == "failed"
