import json
from contextlib import suppress

from quitter import SESSION, Quitter
from wire import Failure, GiveUp, Http


class NoFinally(Quitter):
    def main(self):
        self.create()
        self.work()
        self.clean_up()


class CreateBeforeTry(Quitter):
    def main(self):
        self.create()
        try:
            self.work()
        finally:
            self.clean_up()


class BestEffortDestroy(Quitter):
    def clean_up(self):
        with suppress(Failure):
            self.http.once("DELETE", SESSION)


class CancelBlocksDestroy(Quitter):
    def main(self):
        try:
            self.create()
            self.work()
        except GiveUp:
            self.http.call("POST", f"/v1{SESSION}/agent/cancel")
            self.clean_up()
            raise
        self.clean_up()


class ChunkIsWholeLines(Quitter):
    class transport(Http):
        def lines(self, chunks):
            for chunk in chunks:
                yield from chunk.decode().splitlines()


class ChunksDecodedAlone(Quitter):
    class transport(Http):
        def lines(self, chunks):
            rest = ""
            for chunk in chunks:
                *whole, rest = (rest + chunk.decode()).split("\n")
                yield from whole


class EveryFrameHasData(Quitter):
    class transport(Http):
        def parse(self, lines):
            fields = {}
            for line in lines:
                if line:
                    name, _, value = line.partition(":")
                    fields[name] = value
                else:
                    yield json.loads(fields["data"])
                    fields = {}
