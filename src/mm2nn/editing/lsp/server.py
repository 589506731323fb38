"""The protocol's messages, each handed to the module that answers it. No work is done on the thread that reads them."""

import asyncio
import logging
import sys
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from mm2nn.common.errors import InputError
from mm2nn.editing.checker import Checker
from mm2nn.editing.lsp import navigation
from mm2nn.editing.lsp.completion import complete
from mm2nn.editing.lsp.data import Reader
from mm2nn.editing.lsp.diagnostics import diagnostics, verdicts
from mm2nn.editing.lsp.document import Document
from mm2nn.editing.lsp.hover import hover
from mm2nn.editing.worker import Worker
from mm2nn.editing.worker_process import Order, own_input, own_output

TRIGGERS = ['"', "'", "[", "/"]


class Refusal(JsonRpcException):
    """An answer for the user, which needs no traceback in the log."""

    CODE = types.LSPErrorCodes.RequestFailed.value


class Server(LanguageServer):
    """The language server, with its open documents and their checks."""

    def __init__(self) -> None:
        super().__init__("mm2nn", version("mm2nn"), types.TextDocumentSyncKind.Full)
        self.documents: dict[str, Document] = {}
        self.checkers: dict[str, Checker] = {}
        self.work: dict[str, list[asyncio.Task[None]]] = {}
        self.worker, self.turn, self.reader = Worker(), asyncio.Lock(), Reader()

    def document(self, uri: str) -> Document:
        """One that is not open is empty."""
        return self.documents.get(uri) or Document(uri, "", 0, self.workspace.position_codec)

    def follow(self, document: Document) -> None:
        """The work on the version before is cancelled, and so can publish nothing stale."""
        self.cancel(document.uri)
        self.documents[document.uri] = document
        self.work[document.uri] = [asyncio.create_task(work(document)) for work in (self._watch, self.reader.prepare)]

    def cancel(self, uri: str) -> None:
        for task in self.work.pop(uri, ()):
            task.cancel()

    def publish(self, uri: str, found: list[types.Diagnostic], version: int | None = None) -> None:
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, version))

    async def _watch(self, document: Document) -> None:
        order = Order(str(Path(to_fs_path(document.uri) or "").parent), "model.mfg")
        checker = self.checkers.setdefault(document.uri, Checker(order, self.worker, self.turn))
        async for verdict in verdicts(document, checker):
            found = await asyncio.to_thread(diagnostics, document, verdict)
            self.publish(document.uri, found, document.version)


server = Server()


def lsp() -> None:
    """Speaks the Language Server Protocol on standard input and output, until the editor says to stop."""
    sys.setswitchinterval(0.0005)  # or reading columns, in many short steps, would wait its turn at each
    logging.getLogger("pygls.protocol.json_rpc").addFilter(lambda _: not isinstance(sys.exception(), Refusal))
    with server.worker:
        server.start_io(own_input(), own_output())


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    opened = params.text_document
    server.follow(Document(opened.uri, opened.text, opened.version, server.workspace.position_codec))


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    document = server.document(params.text_document.uri)
    for change in params.content_changes:
        document = document.changed(change, params.text_document.version)
    server.follow(document)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    server.cancel(uri := params.text_document.uri)
    for kept in (server.documents, server.checkers, server.reader.latest):
        kept.pop(uri, None)
    server.publish(uri, [])


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=TRIGGERS))
async def _completion(params: types.CompletionParams) -> types.CompletionList:
    document = server.document(params.text_document.uri)
    by_sign = bool(params.context and params.context.trigger_character)
    data = await server.reader.data(document)
    return await asyncio.to_thread(complete, data, document.offset(params.position), by_sign=by_sign)


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def _hover(params: types.HoverParams) -> types.Hover | None:
    document = server.document(params.text_document.uri)
    return await asyncio.to_thread(hover, await server.reader.data(document), document.offset(params.position))


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
async def _definition(params: types.DefinitionParams) -> list[types.Location]:
    document = server.document(params.text_document.uri)
    return await asyncio.to_thread(navigation.definition, document, document.offset(params.position))


@server.feature(types.TEXT_DOCUMENT_REFERENCES)
async def _references(params: types.ReferenceParams) -> list[types.Location]:
    document, wanted = server.document(params.text_document.uri), params.context.include_declaration
    return await asyncio.to_thread(
        navigation.references, document, document.offset(params.position), with_declaration=wanted
    )


@server.feature(types.TEXT_DOCUMENT_RENAME)
async def _rename(params: types.RenameParams) -> types.WorkspaceEdit:
    document = server.document(params.text_document.uri)
    tables, offset = await server.reader.tables(document), document.offset(params.position)
    try:
        return await asyncio.to_thread(navigation.rename, document, tables, offset, params.new_name)
    except InputError as error:
        raise Refusal(str(error)) from None


@server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
async def _symbols(params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    return await asyncio.to_thread(navigation.symbols, server.document(params.text_document.uri))
