"""An asyncio gRPC client calls its own loopback server while a thread reloads the logging configuration."""

import asyncio
import logging.config

import grpc

CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"out": {"class": "logging.StreamHandler"}},
    "root": {"level": "WARNING", "handlers": ["out"]},
}


async def echo(request, context):
    return request


def reload_logging():
    logging.config.dictConfig(CONFIG)


async def serve_and_call():
    server = grpc.aio.server()
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler("demo", {"Echo": grpc.unary_unary_rpc_method_handler(echo)})]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    async with grpc.aio.insecure_channel(
        f"127.0.0.1:{port}", options=[("grpc.enable_http_proxy", 0)]
    ) as channel:
        call = channel.unary_unary("/demo/Echo")
        for n in range(4):
            reloaded = asyncio.get_running_loop().run_in_executor(None, reload_logging)
            assert await call(b"%d" % n) == b"%d" % n
            await reloaded
    await server.stop(None)


def main():
    asyncio.run(serve_and_call())


if __name__ == "__main__":
    main()
